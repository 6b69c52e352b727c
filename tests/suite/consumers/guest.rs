//! Adding the profiler to a program leaves that program's logs as they were.

use jab_profiler::prelude::*;
use tracing::{Level, info_span};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt, registry, reload};

use super::{Output, forward, work};
use crate::support::{alone, assert_contains, calls, child, passes, subscribed, vector};

const ROWS: [&str; 3] = ["forward 1", "forward/layer_0 1", "forward/layer_1 1"];

fn log_to(output: &Output, level: Level) {
    fmt().with_ansi(false).with_max_level(level).with_writer(output.maker()).init();
}

#[test]
fn init_works_before_and_after_the_programs_own_subscriber_at_any_level() {
    let Some(command) = child(|| {
        let (output, setting) = (Output::default(), |name| std::env::var(name).unwrap());
        let early = (setting("INIT") == "before").then(Profiler::init);
        log_to(&output, setting("LEVEL").parse().unwrap());
        let profiler = early.unwrap_or_else(Profiler::init);
        work();
        info_span!("request").in_scope(|| tracing::error!("of the program"));
        tracing::trace!("filtered out");

        let profile = profiler.report();
        assert_eq!(calls(&profile), ROWS);
        assert_eq!(profile.rows.iter().map(|row| row.builds).collect::<Vec<_>>(), [1; 3]);
        let text = output.text();
        assert!(text.contains("of the program") && !text.contains("filtered out"), "{text}");
        assert_eq!(text.contains("jab::build"), setting("LEVEL") == "info", "{text}");
    }) else {
        return;
    };
    for (init, level) in
        [("before", "info"), ("before", "error"), ("after", "info"), ("after", "error")]
    {
        assert_eq!(passes(command().env("INIT", init).env("LEVEL", level)).1, "");
    }
}

#[test]
fn no_use_of_a_profiler_ends_the_forwarding_to_log() {
    alone(|| {
        let profiler = Profiler::init();
        work();
        Profiler::new().measure("own", work);
        jab_profiler::testing::capture(true, work);
        assert_eq!(calls(&profiler.report()), ROWS);
        // This is what the macros of `tracing` ask before they forward.
        assert!(!tracing::dispatcher::has_been_set());
    });
}

#[test]
fn the_global_profiler_counts_once_what_its_own_layer_hears_too() {
    alone(|| {
        let (global, other) = (Profiler::init(), Profiler::new());
        let (layer, handle) = reload::Layer::new(None::<ProfilerLayer>);
        registry().with(layer).with(other.layer()).init();
        let request = || info_span!("request").in_scope(work);
        request();
        assert_eq!([calls(&global.report()), calls(&other.report())], [ROWS; 2]);
        assert_eq!(global.report().builds[0].count, 1);

        global.reset();
        jab_profiler::clear_caches();
        handle.reload(Some(global.layer().with_all_spans())).unwrap();
        request();
        assert_eq!(calls(&global.report())[1..], ROWS.map(|row| format!("request/{row}")));
        assert_eq!(global.report().builds[0].count, 1);
    });
}

#[test]
fn a_scope_leaves_other_layers_their_spans_when_ours_is_behind_reload() {
    let (profiler, output) = (Profiler::new(), Output::default());
    let text = fmt::layer().with_span_events(FmtSpan::CLOSE).with_writer(output.maker());
    let (layer, handle) = reload::Layer::new(None::<ProfilerLayer>);
    let closed = || output.text().matches("close").count();
    subscribed(registry().with(layer).with(text), || {
        profiler.measure("apart", work);
        assert_eq!(closed(), 0);
        handle.reload(Some(profiler.layer())).unwrap();
        profiler.measure("beside", work);
        assert_eq!(closed(), 4);
    });
    let profile = profiler.report();
    for scope in ["apart", "beside"] {
        assert_eq!(profile.row(&[scope, "forward", "layer_1"]).unwrap().calls, Some(1));
    }
}

#[test]
fn a_build_is_in_ordinary_logs_only_if_the_program_profiles() {
    alone(|| {
        let output = Output::default();
        log_to(&output, Level::INFO);
        forward(&vector(&[1]));
        assert_eq!(output.text(), "");
        profile_mode!(Mode::Whole, { forward(&vector(&[1, 2])) });
        assert_contains(&output.text(), &["INFO jab::build", "i32[1] -> i32[2]"]);

        let profiler = Profiler::new();
        let filtered = registry().with(EnvFilter::new("jab=info")).with(profiler.layer());
        subscribed(filtered, || forward(&vector(&[1, 2, 3])));
        assert_eq!(profiler.report().builds[0].count, 1);
    });
}

#[test]
fn a_span_as_json_has_no_key_twice() {
    let output = Output::default();
    let json = fmt().json().with_span_list(false).with_span_events(FmtSpan::CLOSE);
    subscribed(json.with_writer(output.maker()).finish(), || {
        profile_mode!(true, { profile_scope!("host", { forward(&vector(&[1])) }) })
    });
    let text = output.text();
    let closed: Vec<&str> = text.lines().filter(|line| line.contains("close")).collect();
    assert_eq!(closed.len(), 4);
    for line in closed {
        // A parser keeps one of two equal keys, so the text would be shorter.
        let parsed: serde_json::Value = serde_json::from_str(line).unwrap();
        assert_eq!(parsed.to_string().len(), line.len(), "{line}");
        let label = parsed["span"]["label"].as_str().unwrap();
        assert_eq!(parsed["span"]["name"], format!("jab[{label}]"));
    }
}

#[test]
fn our_layer_enables_none_of_the_programs_events_and_hides_none() {
    alone(|| {
        // Gives how many of two events had their values computed, and how many were written.
        let count = |subscriber: &dyn Fn(&Output, ProfilerLayer) -> tracing::Dispatch| {
            let (profiler, output, mut computed) = (Profiler::new(), Output::default(), 0);
            let mut next = || computed += 1;
            tracing::dispatcher::with_default(&subscriber(&output, profiler.layer()), || {
                tracing::trace!(own = ?next());
                tracing::info!(own = ?next());
                work();
            });
            assert_eq!(calls(&profiler.report()), ROWS);
            (computed, output.text().matches("own=").count())
        };
        macro_rules! text {
            ($output:ident) => {
                fmt::layer().with_ansi(false).with_writer($output.maker())
            };
        }
        macro_rules! hushed {
            () => {
                fmt::layer().with_writer(std::io::sink).with_filter(EnvFilter::new("jab=info"))
            };
        }
        assert_eq!(count(&|_, ours| registry().with(hushed!()).with(ours).into()), (0, 0));
        let louder = || EnvFilter::new("info");
        let around = count(&|out, ours| {
            registry().with(hushed!()).with(ours).with(text!(out).with_filter(louder())).into()
        });
        assert_eq!(around, (1, 1));
        let unfiltered = [
            count(&|out, ours| registry().with(text!(out)).with(ours).into()),
            count(&|out, ours| registry().with(ours).with(text!(out)).into()),
            count(&|out, ours| registry().with(ours.and_then(text!(out))).into()),
            count(&|out, ours| registry().with(vec![ours.boxed(), text!(out).boxed()]).into()),
            count(&|out, ours| registry().with(text!(out)).with(reload::Layer::new(ours).0).into()),
            count(&|out, ours| registry().with(reload::Layer::new(ours).0).with(text!(out)).into()),
            count(&|out, ours| registry().with(hushed!()).with(ours).with(text!(out)).into()),
            count(&|out, ours| registry().with(hushed!()).with(text!(out)).with(ours).into()),
            count(&|out, ours| registry().with(text!(out)).with(ours).with(hushed!()).into()),
            count(&|out, ours| registry().with(ours).with(text!(out)).with(hushed!()).into()),
            count(&|out, ours| registry().with(hushed!()).with(text!(out).and_then(ours)).into()),
            count(&|out, ours| {
                registry().with(None::<fmt::Layer<_>>).with(ours).with(text!(out)).into()
            }),
        ];
        assert_eq!(unfiltered, [(2, 2); 12]);
    });
}
