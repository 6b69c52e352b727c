//! Variables, the global subscriber and the plugin, each in a process of its own.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use jab_profiler::ErrorKind;
use jab_profiler::prelude::*;
use tempfile::tempdir;

use crate::support::{
    alone, altered_plugin, assert_contains, calls, child, library, passes, values, vector,
};

#[profile]
fn host_only(n: u32) -> u32 {
    n + 1
}

#[profile]
fn compiled(x: &Array) -> Array {
    repeat(2, x.clone(), |x| profile_scope!("step", { x + 1 }))
}

#[test]
fn jab_mode_sets_the_default_and_a_wrong_value_is_reported() {
    let Some(command) = child(|| println!("the mode is {}, {}", mode(), mode())) else { return };
    for (value, mode) in [("", "off"), ("WHOLE", "whole"), ("1", "steps"), ("False", "off")] {
        let (stdout, stderr) = passes(command().env("JAB_MODE", value));
        assert_contains(&stdout, &[&format!("the mode is {mode}")]);
        assert_eq!(stderr, "");
    }
    let (stdout, stderr) = passes(command().env("JAB_MODE", "fast"));
    assert_contains(&stdout, &["the mode is off"]);
    assert_contains(&stderr, &["JAB_MODE", "\"fast\"", "off", "whole", "steps", "probes"]);
    assert_eq!(stderr.lines().count(), 1);
}

#[test]
fn an_ordinary_run_is_quiet_has_no_colour_in_a_pipe_and_saves_to_jab_out() {
    let Some(command) = child(|| {
        let profiler = Profiler::init();
        assert_eq!(values::<i32>(&compiled(&vector(&[1]))), [3]);
        assert_eq!(Profiler::init().report(), profiler.report());
        compiled(&vector(&[1]));
        println!("{}", profiler.report());
    }) else {
        return;
    };
    jab_profiler::device().expect("the plugin is fetched before the child needs it");
    let folder = tempdir().unwrap();
    let (stdout, stderr) =
        passes(command().env("JAB_MODE", "steps").env("JAB_OUT", "out.json").current_dir(&folder));
    assert!(
        stdout.contains("jab[step]") && !stdout.contains('\x1b') && stderr.is_empty(),
        "{stdout}{stderr}"
    );
    let saved: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("out.json")).unwrap()).unwrap();
    assert_eq!(saved["spans"][1]["calls"], 4);
}

#[test]
fn host_functions_alone_never_load_or_fetch_xla() {
    let Some(command) = child(|| {
        let profiler = Profiler::init();
        assert_eq!(profile_mode!(true, { host_only(1) }), 2);
        let profile = profiler.report();
        assert_eq!(
            (calls(&profile), profile.rows[0].peak_bytes),
            (vec!["host_only 1".to_owned()], None)
        );
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("pjrt"));
    }) else {
        return;
    };
    let cache = tempdir().unwrap();
    assert_eq!(passes(command().env("JAB_CACHE_DIR", cache.path())).1, "");
    assert_eq!(std::fs::read_dir(cache).unwrap().count(), 0);
}

#[test]
fn devices_are_listed_and_chosen() {
    alone(|| {
        let devices = jab_profiler::devices().unwrap();
        let (first, last) = (devices[0], devices[devices.len() - 1]);
        assert_eq!(
            (jab_profiler::device().unwrap(), first.to_string()),
            (first, format!("{}:0", first.platform()))
        );
        let on_first = vector(&[1]);
        assert_eq!(compiled(&on_first).device(), Some(first));

        jab_profiler::set_device(last);
        let result = compiled(&on_first);
        assert_eq!((result.device(), values::<i32>(&result)), (Some(last), vec![3]));
        assert_eq!(
            [on_first.device(), on_first.to_current_device().device()],
            [Some(first), Some(last)]
        );
    });
}

#[test]
fn a_whole_loop_is_one_execution_in_every_mode_but_steps() {
    let Some(command) = child(|| {
        let x = vector(&[1]);
        for mode in crate::support::MODES {
            let _guard = profile_mode!(mode);
            compiled(&x);
            eprint!("<{mode}");
            compiled(&x);
            eprint!(">");
        }
    }) else {
        return;
    };
    let folder = tempdir().unwrap();
    // Word 60 of the table is `PJRT_LoadedExecutable_Execute`.
    let plugin = altered_plugin(
        folder.path(),
        r#"static void* (*execute)(void*);
           static void* counted(void* args) { fputs(".", stderr); return execute(args); }"#,
        "execute = (void*)api[60]; api[60] = (size_t)counted;",
    );
    let (_, stderr) = passes(command().env("JAB_PJRT_PLUGIN", plugin));
    assert_contains(&stderr, &["<off.>", "<whole.>", "<steps..>", "<probes.>"]);
}

#[test]
fn a_program_may_end_while_work_is_in_flight() {
    let Some(command) = child(|| {
        let x = Array::ones(&[1000, 1000], DType::F32);
        assert_eq!((0..20).fold(x.clone(), |y, _| y.matmul(&x)).shape(), [1000, 1000]);
    }) else {
        return;
    };
    for _ in 0..5 {
        passes(&mut command());
    }
}

/// The child of the tests below: it prints why there is no plugin, having survived in every mode.
fn print_plugin_error() {
    let error = jab_profiler::devices().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Plugin);
    crate::support::in_every_mode(|_| {
        let result = compiled(&Array::full(&[2], 1)).sum();
        assert_eq!(result.item::<i32>().unwrap_err().to_string(), error.to_string());
    });
    println!("{error}");
}

#[test]
fn a_file_that_is_no_usable_plugin_is_named_with_the_cause() {
    let Some(command) = child(print_plugin_error) else { return };
    let folder = tempdir().unwrap();
    let refusal = |plugin: &Path, cause: &str| {
        let (stdout, _) = passes(command().env("JAB_PJRT_PLUGIN", plugin));
        assert_contains(&stdout, &[plugin.to_str().unwrap(), cause, "set JAB_PJRT_PLUGIN"]);
    };
    let text = folder.path().join("notes.txt");
    refusal(&text, "No such file");
    std::fs::write(&text, "not a library ".repeat(20)).unwrap();
    refusal(&text, "invalid ELF header");
    refusal(folder.path(), "directory");

    let plugin = library(folder.path(), "int unrelated;");
    refusal(&plugin, "no symbol GetPjrtApi");
    let whole = std::fs::read(&plugin).unwrap();
    std::fs::write(&plugin, &whole[..whole.len() / 4]).unwrap();
    refusal(&plugin, "cut short");

    for (major, minor) in [(1, 81), (0, 12)] {
        let source = format!(
            "static struct {{ long size, next, version_size, version_next; int major, minor; }} api =
               {{ 40, 0, 24, 0, {major}, {minor} }};
             void* GetPjrtApi(void) {{ return &api; }}"
        );
        refusal(&library(folder.path(), &source), &format!("PJRT API version {major}.{minor}"));
    }
}

#[test]
fn each_way_that_a_fetch_fails_is_named_with_the_remedy() {
    let Some(command) = child(print_plugin_error) else { return };
    let (cache, tools) = (tempdir().unwrap(), tempdir().unwrap());
    let attempt = |offline: &str| {
        let mut command = command();
        command.env_remove("JAB_PJRT_PLUGIN").env("JAB_OFFLINE", offline);
        passes(command.env("JAB_CACHE_DIR", cache.path()).env("PATH", tools.path()))
    };
    // A stand-in for an installer. Its target folder is `$4` for pip, and `$5` for uv.
    let install = |name: &str, script: &str| {
        let path = tools.path().join(name);
        std::fs::write(
            &path,
            format!("#!/bin/sh\n[ \"$1\" = --version ] && exit\nPATH=/bin:/usr/bin\n{script}\n"),
        )
        .unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    };

    assert_contains(&attempt("1").0, &["JAB_OFFLINE forbids", cache.path().to_str().unwrap()]);
    assert_contains(&attempt("0").0, &["pip or uv", "install one"]);

    install(
        "uv",
        "cd $(mkdir -p $5/xla_plugins/xla_cpu_pjrt/include; echo $5/xla_plugins/*); touch xla_cpu_pjrt.so include/pjrt_c_api.h",
    );
    assert_contains(&attempt("").0, &["xla_cpu_pjrt.so", "not the pinned"]);

    install("pip", "echo 'Network is unreachable' >&2; exit 1");
    let (stdout, stderr) = attempt("");
    assert_contains(
        &stdout,
        &["`pip` could not fetch", "check the network", "Network is unreachable"],
    );
    assert_contains(&stderr, &["fetching XLA", "with `pip`"]);
    assert_eq!(stderr.lines().count(), 1);

    install("pip", "mkdir $4; echo tampered > $4/xla.whl");
    assert_contains(&attempt("").0, &["xla.whl", "not the pinned", "discarded"]);
    let left: Vec<_> =
        std::fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["fetch.lock"]);

    let folder = cache.path().join(format!("xla-cpu-pjrt-0.0.1-{}", std::env::consts::ARCH));
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("xla_cpu_pjrt.so"), "short").unwrap();
    assert_contains(
        &attempt("").0,
        &["damaged", "5 bytes", &format!("delete the folder {}", folder.display())],
    );
}
