/// Switches the [`Mode`](crate::Mode) of the current thread, for a block or until a guard is dropped.
///
/// ```
/// use jab_profiler::prelude::*;
///
/// let inside = profile_mode!(true, { mode() });
/// assert_eq!(inside, Mode::Steps);
///
/// let _guard = profile_mode!(Mode::Whole);
/// assert_eq!(mode(), Mode::Whole);
/// ```
///
/// The mode is a `Mode` or a `bool`, and may be computed. Switches nest, and are undone on `return`,
/// `?` and panic. [`inherit_mode`](crate::inherit_mode) carries one into another thread, and
/// [`with_mode`](crate::with_mode) across the `await`s of a future.
///
/// # Panics
///
/// While a function is being traced, unless it is a `driver`.
#[macro_export]
macro_rules! profile_mode {
    ($mode:expr $(,)?) => {
        $crate::ModeGuard::new($mode)
    };
    // Taking the braces apart spares the user a lint about unneeded ones.
    ($mode:expr, { $($body:tt)* } $(,)?) => {{
        let __guard = $crate::ModeGuard::new($mode);
        $($body)*
    }};
    ($mode:expr, $body:expr $(,)?) => {
        $crate::profile_mode!($mode, { $body })
    };
}

/// Declares the `&'static Site` of the place where the outermost macro is written.
#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($name:literal, $choice:ident, $snapshots:literal) => {{
        fn inner_item_path() -> &'static ::core::primitive::str {
            ::core::any::type_name_of_val(&inner_item_path)
        }
        static SITE: $crate::__private::Site = $crate::__private::Site::new(
            &SITE,
            ::core::concat!("jab[", $name, "]"),
            ::core::concat!("jab::", ::core::module_path!()),
            ::core::module_path!(),
            ::core::file!(),
            ::core::line!(),
            $crate::__private::Choice::$choice,
            $snapshots,
            inner_item_path,
        );
        &SITE
    }};
}
