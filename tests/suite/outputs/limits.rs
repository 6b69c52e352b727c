//! Small files that would take much memory, and large or endless ones.

use std::process::Command;

use jab_profiler::{Format, Profile};
use serde_json::{Value, json};

use super::{Ended, exported, read, saved, shell};
use crate::support::assert_contains;

/// Runs `script` with 256 MiB of address space, beside `profile` as `p.json`. `"$@"` is the `jab` command.
fn in_little_memory(profile: &Value, script: &str) -> Ended {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("p.json"), profile.to_string()).unwrap();
    let jab = Command::new(env!("CARGO_BIN_EXE_jab"));
    Ended::of(&mut shell(folder.path(), &format!("ulimit -v 262144; {script}"), &jab))
}

fn shows_in_every_way(profile: &Value) {
    let views =
        ["report p.json", "report p.json --tree", "report p.json --flat", "diff p.json p.json"];
    let exports = Format::ALL.iter().map(|format| format!("export p.json -f {format}"));
    for arguments in views.map(str::to_owned).into_iter().chain(exports) {
        let ended = in_little_memory(profile, &format!(r#""$@" {arguments} >/dev/null"#));
        assert_eq!(ended.code, 0, "{arguments}: {}", ended.err);
    }
}

/// Rows of 512 calls that share no caller, and whose callers have no rows.
fn deep_rows(count: usize, mode: &str) -> Value {
    saved((0..count).map(|row| {
        let path = [vec![row.to_string()], vec!["f".to_owned(); 511]].concat();
        json!({ "mode": mode, "path": path, "calls": 1, "total_ns": 1 })
    }))
}

#[test]
fn deep_paths_without_their_callers_are_shown_whole_in_little_memory() {
    assert_eq!(read(&deep_rows(2, "steps")).rows.len(), 2 * 512);
    shows_in_every_way(&deep_rows(195, "steps"));
    let long_mode = deep_rows(1, &"m".repeat(500_000));
    in_little_memory(&long_mode, r#""$@" report p.json >/dev/null"#).output();

    let profile = read(&deep_rows(195, "steps"));
    assert_eq!(Profile::read(profile.to_json().as_bytes()).unwrap(), profile);
    let csv = exported(&profile, Format::Csv);
    let records = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap);
    let timed: Vec<_> =
        records.filter(|record| &record[6] == "1").map(|it| it[1].to_owned()).collect();
    let paths = (0..195).map(|row| format!("{row}{}", " > f".repeat(511)));
    assert!(timed == Vec::from_iter(paths));
}

#[test]
fn a_long_text_of_a_caller_is_not_repeated_for_each_row_under_it() {
    let caller =
        |letter: &str| json!({ "mode": "steps", "path": ["f"], "source": letter.repeat(200_000) });
    let callee = |name: usize| json!({ "mode": "steps", "path": ["f", name.to_string()], "parent": 1, "calls": 1, "total_ns": 1 });
    shows_in_every_way(&saved([caller("a"), caller("b")].into_iter().chain((0..2000).map(callee))));
}

#[test]
fn a_csv_past_a_limit_is_refused_also_from_a_pipe_or_a_device() {
    for (script, limit) in [
        (r#""$@" plot /dev/zero"#, "larger than 16 MiB"),
        (r#"yes 2>/dev/null | "$@" plot -"#, "larger than 16 MiB"),
        (r#"truncate -s 1T t.csv; "$@" plot t.csv"#, "larger than 16 MiB"),
        (r#"yes 2>/dev/null | head -n 8000000 | "$@" plot -"#, "more than 100000 lines"),
        (r#"head -c 16000000 /dev/zero | tr '\0' , | "$@" plot -"#, "line 1 is longer than 64 KiB"),
    ] {
        assert_contains(&in_little_memory(&json!(null), script).error(), &[limit]);
    }
}
