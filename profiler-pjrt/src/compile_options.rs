//! XLA's `CompileOptionsProto`, of which so little is set that it is encoded by hand.

/// A flag's name, and its value as an `OptionOverrideProto`.
pub(crate) type Flag = (&'static str, Vec<u8>);

pub(crate) fn switched_off(name: &'static str) -> Flag {
    (name, number(BOOL, 0))
}

/// The option replaces the list in `XLA_FLAGS`, so it names the passes of that list too.
pub(crate) fn without_pass(name: &str) -> Flag {
    let flags = std::env::var("XLA_FLAGS").unwrap_or_default();
    let listed =
        flags.split_whitespace().filter_map(|it| it.strip_prefix("--xla_disable_hlo_passes="));
    let names: Vec<&str> = listed.map(|it| it.trim_matches(['"', '\''])).chain([name]).collect();
    ("xla_disable_hlo_passes", message(STRING, names.join(",").as_bytes()))
}

/// For code that will not run, and is not worth optimising.
pub(crate) fn for_analysis(platform: &str) -> Option<Flag> {
    (platform == "cpu").then(|| ("xla_backend_optimization_level", number(INTEGER, 0)))
}

/// Has XLA write its listings, as text, into `folder`.
pub(crate) fn dump_to(folder: &str) -> [Flag; 2] {
    [("xla_dump_to", message(STRING, folder.as_bytes())), ("xla_dump_hlo_as_text", number(BOOL, 1))]
}

pub(crate) fn encode(flags: &[Flag]) -> Vec<u8> {
    let one_replica_one_partition = [number(4, 1), number(5, 1)].concat();
    let portable_across_devices = number(4, 1);
    [message(3, &one_replica_one_partition), portable_across_devices, overrides(flags)].concat()
}

/// Options with `flags` alone. Two encoded messages in a row read as one, in which the second wins.
pub(crate) fn overrides(flags: &[Flag]) -> Vec<u8> {
    flags.iter().flat_map(|(name, value)| flag_override(name, value)).collect()
}

/// Fields of `OptionOverrideProto`.
const STRING: u8 = 1;
const BOOL: u8 = 2;
const INTEGER: u8 = 3;

/// An entry of the map `env_option_overrides`.
fn flag_override(name: &str, value: &[u8]) -> Vec<u8> {
    message(7, &[message(1, name.as_bytes()), message(2, value)].concat())
}

fn number(field: u8, value: usize) -> Vec<u8> {
    [vec![field << 3], varint(value)].concat()
}

fn message(field: u8, bytes: &[u8]) -> Vec<u8> {
    [&[field << 3 | 2], &varint(bytes.len())[..], bytes].concat()
}

fn varint(value: usize) -> Vec<u8> {
    match value {
        ..0x80 => vec![value as u8],
        _ => [vec![value as u8 | 0x80], varint(value >> 7)].concat(),
    }
}
