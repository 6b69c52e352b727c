//! The prelude and the macros leave a program's own names alone.

#![allow(dead_code, unused_allocation, non_camel_case_types, non_upper_case_globals)]

mod beside_the_prelude {
    use std::sync::Arc;

    use jab_profiler::prelude::*;

    trait Own {
        const HOLDS_ARRAYS: u8 = 1;
        const BORROWS: u8 = 2;

        fn flatten(&self) -> u8 {
            3
        }

        fn unflatten() -> u8 {
            4
        }
    }

    impl Own for String {}

    fn generic<T: Tree + Own>(it: T) -> [u8; 4] {
        [T::HOLDS_ARRAYS, T::BORROWS, it.flatten(), T::unflatten()]
    }

    pub(super) fn check() {
        let own = String::new();
        let found = [String::HOLDS_ARRAYS, String::BORROWS, own.flatten(), String::unflatten()];
        assert_eq!([found, generic(own)], [[1, 2, 3, 4]; 2]);

        assert_eq!([Some(Some(5))].iter().find_map(|nested| nested.flatten()), Some(5));
        let square = Array::zeros(&[2, 3], DType::U8);
        let flat = [
            (&&square).flatten(),
            Box::new(square.clone()).flatten(),
            Arc::new(square).flatten(),
        ];
        assert!(flat.iter().all(|array| array.shape() == [6]));
    }
}

mod beside_the_macros {
    use jab_profiler::prelude::*;

    macro_rules! constants {
        ($($name:ident)*) => { $(const $name: usize = 1;)* };
    }

    // A variable of the macros with one of these names would be read as a pattern.
    constants! {
        value out source field0 field1 guard scope label site self_type call is_timed result
        traced_result arguments error prepared outcome returned whole types any takes gives
        is_compiled result_kind argument0 kind0 probe0 copy0 passed0 kept0 SITE inner_item_path
    }
    struct bool;

    #[derive(Tree)]
    struct State([Array; value], u8);

    #[derive(Tree)]
    enum Held<const out: usize> {
        Owned([State; out]),
        Nothing,
    }

    #[profile]
    fn step(held: &mut Held<1>, (by, _): (u8, u8)) -> usize {
        if let Held::Owned([State([sum], _)]) = held {
            *sum = profile_scope!(label, { profile_scope!("add", { &*sum + by }) });
        }
        SITE + inner_item_path
    }

    #[profile]
    async fn later(_: &mut State) -> State {
        State([Array::scalar(0_u8)], 0)
    }

    pub(super) fn check() {
        let mut held = Held::Owned([State([Array::scalar(1_u8)], 0)]);
        assert_eq!(profile_mode!(true, { step(&mut held, (2, 0)) }), 2);
        let Held::Owned([State([sum], _)]) = held else { panic!("the variant has changed") };
        assert_eq!(sum.item::<u8>().unwrap(), 3);
    }
}

fn main() {
    beside_the_prelude::check();
    beside_the_macros::check();
}
