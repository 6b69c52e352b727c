use std::path::Path;

use jab_profiler::{Format, Profile};
use serde_json::Value;

/// Later versions may add keys, and change nothing else.
#[track_caller]
fn assert_has_all(now: &Value, saved: &Value, place: &str) {
    match (now, saved) {
        (Value::Object(_), Value::Object(saved)) => saved
            .iter()
            .for_each(|(key, it)| assert_has_all(&now[key], it, &format!("{place}.{key}"))),
        (Value::Array(now), Value::Array(saved)) if now.len() == saved.len() => {
            for (index, (now, saved)) in now.iter().zip(saved).enumerate() {
                assert_has_all(now, saved, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(now, saved, "at {place}"),
    }
}

#[test]
fn each_opens_whole_and_gives_every_export() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/v97046f9/profiles");
    for name in ["steps", "probes", "memory", "training", "job"] {
        let file = folder.join(name).with_extension("json");
        let profile = Profile::load(&file).unwrap();
        for &format in Format::ALL {
            let mut written = Vec::new();
            profile.write(format, &mut written).unwrap();
            assert!(!written.is_empty(), "{name} as {format}");
            if format == Format::Json {
                let [now, saved] = [written, std::fs::read(&file).unwrap()]
                    .map(|it| serde_json::from_slice(&it).unwrap());
                assert_has_all(&now, &saved, name);
            }
        }
    }
}
