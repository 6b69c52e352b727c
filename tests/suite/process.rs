//! The ends of threads and of the process, and forks, while XLA is in use.

use std::cell::RefCell;
use std::sync::{Mutex, mpsc};
use std::thread;

use jab_profiler::prelude::*;

use crate::support::{alone, assert_contains, child, passes, values, vector};

/// Goes on until the process ends.
#[profile]
pub(crate) fn endless(x: &Array) -> Array {
    while_loop(x.clone(), |y| y.sum().gt(0), |y| y.sin().abs() + 0.1)
}

#[test]
fn the_destructor_of_a_thread_local_may_compile() {
    struct Totals(Vec<Array>, Option<mpsc::Sender<f32>>);
    impl Drop for Totals {
        fn drop(&mut self) {
            let stacked = Array::stack(&self.0, 0);
            let total = stacked.matmul(&stacked.t()).sum().item().unwrap();
            self.1.take().unwrap().send(total).unwrap();
        }
    }
    thread_local! {
        static TOTALS: RefCell<Totals> = const { RefCell::new(Totals(Vec::new(), None)) };
    }
    alone(|| {
        for len in 1..4_u8 {
            let (sender, total) = mpsc::channel();
            // It is older than what the thread's first compile makes, and so is destroyed later.
            let work = move |totals: &mut Totals| {
                totals.1 = Some(sender);
                totals.0.push(Array::full(&[len.into()], 1_f32) * 2);
            };
            thread::spawn(|| TOTALS.with_borrow_mut(work)).join().unwrap();
            assert_eq!(total.recv(), Ok(4.0 * f32::from(len)));
        }
    });
}

#[test]
fn the_process_ends_with_its_status_while_other_threads_compile_and_compute() {
    #[profile]
    fn batch(x: &Array) -> Array {
        x.matmul(x).tanh()
    }
    let Some(command) = child(|| {
        let round: u64 = std::env::var("ROUND").unwrap().parse().unwrap();
        let (sender, has_run) = mpsc::channel();
        for growth in [0, 1] {
            let sender = sender.clone();
            thread::spawn(move || {
                for len in (0..).map(|call| 100 + growth * call) {
                    batch(&Array::full(&[len, len], 0.1_f32)).block().unwrap();
                    let _ = sender.send(());
                }
            });
        }
        has_run.recv().unwrap();
        thread::sleep(std::time::Duration::from_millis(7 * round));
        // Otherwise the main thread returns.
        if round % 2 == 1 {
            std::process::exit(3);
        }
    }) else {
        return;
    };
    let rounds = std::env::var("JAB_TEST_EXITS").map_or(6, |rounds| rounds.parse().unwrap());
    for round in (0..rounds).map(|round| round % 10) {
        let output = command().env("ROUND", round.to_string()).output().unwrap();
        assert_eq!(output.status.code(), Some(3 * (round % 2)), "{output:?}");
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    }
}

#[test]
fn the_end_waits_neither_for_endless_work_nor_for_the_callback_that_asks_for_it() {
    #[profile]
    fn give_up(x: &Array) -> Array {
        callback(x, |_| std::process::exit(5));
        x.matmul(x)
    }
    let Some(command) = child(|| {
        let (_profiler, x) = (Profiler::init(), Array::ones(&[64, 64], DType::F32));
        profile_mode!(true, { profile_scope!("before_the_end", {}) });
        drop(if std::env::var_os("CALLBACK").is_some() { give_up(&x) } else { endless(&x) });
    }) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("profile.json");
    passes(&mut command());
    let status = command().env("CALLBACK", "1").env("JAB_OUT", &saved).output().unwrap().status;
    assert_eq!(status.code(), Some(5));
    assert_contains(&std::fs::read_to_string(saved).unwrap(), &["before_the_end"]);
}

#[test]
#[allow(unsafe_code, reason = "Rust has no exit handlers of its own")]
fn an_exit_handler_may_wait_for_a_thread_that_computes() {
    static WORKER: Mutex<Option<(mpsc::Sender<()>, thread::JoinHandle<()>)>> = Mutex::new(None);
    extern "C" fn finish() {
        let (wake, worker) = WORKER.lock().unwrap().take().unwrap();
        drop(wake);
        worker.join().unwrap();
    }
    let Some(command) = child(|| {
        let (x, (wake, woken)) = (vector(&[1_f32]), mpsc::channel());
        assert_eq!(values::<f32>(&-&x), [-1.0]);
        let work = move || {
            woken.recv().unwrap_err();
            eprint!("{}", (-&x).to_vec::<f32>().unwrap_err());
        };
        *WORKER.lock().unwrap() = Some((wake, thread::spawn(work)));
        // SAFETY: the handler is a plain function, and the alarm only ends a process that hangs.
        unsafe { (libc::atexit(finish), libc::alarm(60)) };
    }) else {
        return;
    };
    assert_contains(&passes(&mut command()).1, &["the process is exiting"]);
}

#[allow(unsafe_code, reason = "Rust has no fork of its own")]
fn status_of_forked(child: impl FnOnce()) -> i32 {
    // SAFETY: these are their signatures in POSIX.
    unsafe extern "C" {
        safe fn fork() -> i32;
        safe fn alarm(seconds: u32) -> u32;
        safe fn wait(status: &mut i32) -> i32;
    }
    if fork() == 0 {
        alarm(60);
        let has_failed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).is_err();
        std::process::exit(has_failed.into());
    }
    let mut status = -1;
    wait(&mut status);
    status
}

#[test]
fn a_forked_child_exits_or_is_told_why_it_cannot_compute() {
    alone(|| {
        let x = Array::ones(&[64, 64], DType::F32);
        assert_eq!(values::<f32>(&x.sum()), [4096.0]);
        assert_eq!(status_of_forked(|| {}), 0);
        let in_flight = endless(&x);
        assert_eq!(status_of_forked(|| {}), 0);
        let compute = || {
            let timed = profile_mode!(true, { endless(&x) });
            for array in [x.sum(), vector(&[1_f32]), timed, in_flight.clone(), x.clone()] {
                let error = array.to_vec::<f32>().unwrap_err().to_string();
                assert_contains(&error, &["after a fork"]);
            }
        };
        assert_eq!(status_of_forked(compute), 0);
    });
}

#[test]
fn a_forked_child_reads_its_own_resident_size() {
    alone(|| {
        let profiler = Profiler::new();
        let resident = || profiler.snapshot("now").host.resident_bytes.unwrap();
        let parents = resident();
        let grow = || {
            let _filled = std::hint::black_box(vec![1_u8; 128 << 20]);
            assert!(resident() > parents + (96 << 20));
        };
        assert_eq!(status_of_forked(grow), 0);
    });
}
