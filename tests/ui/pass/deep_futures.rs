//! As many marked `async fn`s in a chain as the docs say fit under the compiler's depth limit.

use std::task::{Context, Poll, Waker};

use jab_profiler::prelude::*;

macro_rules! chain {
    ($($name:ident)*; $($callee:ident)*) => {$(
        #[profile]
        async fn $name() -> u32 {
            $callee().await + 1
        }
    )*};
}

chain!(
    a b c d e f g h i j k l m n o p q r s t u v w x;
    b c d e f g h i j k l m n o p q r s t u v w x y
);

#[profile]
async fn y() -> u32 {
    1
}

fn main() {
    let polled = std::pin::pin!(a()).poll(&mut Context::from_waker(Waker::noop()));
    assert_eq!(polled, Poll::Ready(25));
}
