use std::fmt::Debug;

use crate::Row;

/// Picks rows: a name, such as `"mix"`, wherever it is, or a whole path, such as `["run", "mix"]`.
/// Implement it to pick rows in another way.
///
/// To tell rows of one name apart, put the end of their module's or type's path before it. A scope
/// may have its function there.
///
/// ```
/// use jab_profiler::prelude::*;
///
/// mod encoder {
///     #[jab_profiler::profile]
///     pub fn step() {}
/// }
/// struct Decoder;
/// impl Decoder {
///     #[profile]
///     fn step(&self) {}
/// }
///
/// let work = || [encoder::step(), Decoder.step(), Decoder.step()];
/// let (_, profile) = jab_profiler::testing::capture(Mode::Whole, work);
/// profile.assert_calls("step", 3).assert_calls("encoder::step", 1).assert_calls("Decoder::step", 2);
/// ```
pub trait Query: Debug {
    /// Whether `row` is one of them.
    fn picks(&self, row: &Row) -> bool;

    /// The same, for a query that needs the row's callers, which are among `rows`.
    fn picks_among(&self, row: &Row, _rows: &[Row]) -> bool {
        self.picks(row)
    }
}

impl Query for str {
    fn picks(&self, row: &Row) -> bool {
        let Some(before) = self.strip_suffix(row.name()) else { return false };
        let is_owner = |wanted| owners(row).any(|owner| has_end(owner, wanted));
        before.is_empty() || before.strip_suffix("::").is_some_and(is_owner)
    }
}

/// The function of a scope, the module or the type of a function, and the trait of a method.
fn owners(row: &Row) -> impl Iterator<Item = &str> {
    let around = row.function.rsplit_once("::").map(|(around, _)| around);
    let implemented = around.and_then(|it| it.strip_prefix('<')?.strip_suffix('>'));
    let type_and_trait = implemented.into_iter().flat_map(|it| it.rsplitn(2, " as "));
    let is_scope = row.function.rsplit("::").next() != Some(row.name());
    let function = is_scope.then_some(&*row.function);
    [function, around, row.self_type.as_deref()].into_iter().flatten().chain(type_and_trait)
}

/// Whether `end` is the last segments of `path`, with its type parameters or without.
fn has_end(path: &str, end: &str) -> bool {
    let bare = path.split('<').next().unwrap_or(path);
    [path, bare].into_iter().filter(|path| !path.is_empty()).any(|path| {
        match end.strip_prefix("crate") {
            Some(rest) if rest.is_empty() || rest.starts_with("::") => {
                path.trim_start_matches(|c| c != ':') == rest
            }
            _ => path.strip_suffix(end).is_some_and(|it| it.is_empty() || it.ends_with("::")),
        }
    })
}

impl Query for String {
    fn picks(&self, row: &Row) -> bool {
        self.as_str().picks(row)
    }
}

impl Query for [&str] {
    fn picks(&self, row: &Row) -> bool {
        self.picks_among(row, &[])
    }

    fn picks_among(&self, row: &Row, rows: &[Row]) -> bool {
        let mut upwards = std::iter::successors(Some(row), |row| rows.get(row.parent?));
        let matches = |(wanted, name): (&&str, &str)| {
            upwards.next().map_or(*wanted == name, |row| wanted.picks(row))
        };
        self.len() == row.path.len() && self.iter().rev().zip(row.names().rev()).all(matches)
    }
}

impl<const N: usize> Query for [&str; N] {
    fn picks(&self, row: &Row) -> bool {
        self.as_slice().picks(row)
    }

    fn picks_among(&self, row: &Row, rows: &[Row]) -> bool {
        self.as_slice().picks_among(row, rows)
    }
}

impl<Q: Query + ?Sized> Query for &Q {
    fn picks(&self, row: &Row) -> bool {
        Q::picks(self, row)
    }

    fn picks_among(&self, row: &Row, rows: &[Row]) -> bool {
        Q::picks_among(self, row, rows)
    }
}
