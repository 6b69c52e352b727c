//! The files through which the ranks of a job bring a timer's report together. The fuzzer plays one
//! rank of two, and `Timer::report` the other.

#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jab_profiler::{Report, Timer, Written};

/// The name of the folder where the ranks meet, which only rank 0 makes.
static MEETING: OnceLock<PathBuf> = OnceLock::new();

fn put(path: &Path, parts: &[&[u8]]) {
    let scratch = path.with_extension("new");
    let _ = fs::write(&scratch, parts.concat()).and_then(|()| fs::rename(&scratch, path));
}

/// Reports two runs as `rank`, while `peer` is called again and again.
fn report(rank: &str, folder: &Path, mut peer: impl FnMut() + Send) -> Option<Option<Written>> {
    for (name, value) in [("RANK", rank), ("WORLD_SIZE", "2")] {
        // SAFETY: no other thread reads the variables now.
        unsafe { std::env::set_var(name, value) };
    }
    let (mut timer, is_over) = (Timer::new(), AtomicBool::new(false));
    timer.repeat(2, || 0).unwrap();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                peer();
                std::thread::sleep(Duration::from_micros(200));
            }
        });
        let report = Report::new("f", 1).patience(Duration::from_millis(50));
        let outcome = timer.report(folder.join("t.csv"), &report);
        is_over.store(true, Ordering::Relaxed);
        outcome
    });
    assert_eq!(timer.timing().runs.len(), if outcome.is_ok() { 0 } else { 2 });
    outcome.inspect_err(|error| assert!(!error.to_string().contains(char::is_control))).ok()
}

fn answer(bytes: &[u8]) {
    let (folder, mut has_answered) = (tempfile::tempdir().unwrap(), false);
    let written = report("0", folder.path(), || {
        let names = folder.path().read_dir().unwrap().flatten().map(|entry| entry.file_name());
        let Some(name) =
            names.into_iter().find(|it| it.to_string_lossy().starts_with(".jab-ranks"))
        else {
            return;
        };
        let meeting = folder.path().join(MEETING.get_or_init(|| name.into()));
        let call = fs::read(meeting.join("call")).unwrap_or_default();
        if meeting.join("verdict").exists() {
            let _ = fs::remove_file(meeting.join("1"));
        } else if call.ends_with(b"\n") && !std::mem::replace(&mut has_answered, true) {
            put(&meeting.join("1"), &[&call, bytes]);
        }
    });
    let rows = fs::read_to_string(folder.path().join("t.csv")).unwrap_or_default();
    assert_eq!(rows.lines().count(), usize::from(written.is_some()));
    let Some(written) = written.flatten() else { return };
    let (first, runs) = str::from_utf8(bytes).unwrap().split_once('\n').unwrap();
    assert!([0, 3].contains(&first.split_whitespace().count()));
    let runs: Vec<u128> = runs.split_whitespace().map(|ns| ns.parse().unwrap()).collect();
    assert_eq!(runs.len(), written.timing.runs.len());
    for (theirs, mean) in runs.iter().zip(&written.timing.runs) {
        assert!((theirs / 2..theirs / 2 + 10_000_000_000).contains(&mean.as_nanos()));
    }
}

/// The first line is the call, and the rest the verdict.
fn lead(bytes: &[u8], name: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let meeting = folder.path().join(name);
    let call = bytes.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
    fs::create_dir(&meeting).unwrap();
    put(&meeting.join("call"), &[call]);
    let outcome = report("1", folder.path(), || {
        if meeting.join("1").exists() {
            put(&meeting.join("verdict"), &[bytes]);
        }
    });
    assert!(outcome.is_none() || (call == bytes && call.ends_with(b"\n")));
    assert!(!meeting.join("1").exists() && !folder.path().join("t.csv").exists());
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match (bytes.split_first(), MEETING.get()) {
        (Some((b'0', rest)), Some(meeting)) => lead(rest, meeting),
        (Some((_, rest)), _) => answer(rest),
        (None, _) => answer(b""),
    }
});
