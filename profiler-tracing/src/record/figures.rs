//! What is summed for each row.

use super::durations::Durations;
use super::fields::{Fields, Numbers};
use super::holdings::Holdings;

/// When a call ended, and how long it took.
type TimedCall = (u64, u64);

/// All that is known of one row. It has no total: that is its self time and that of the rows below.
#[derive(Default)]
pub(super) struct Figures {
    pub(super) calls: u64,
    /// The whole run time of those calls.
    pub(super) calls_ns: u64,
    pub(super) self_ns: u64,
    pub(super) durations: Durations,
    /// These two mean nothing while there are no calls.
    pub(super) first: TimedCall,
    pub(super) last: TimedCall,
    /// Boxed, because a row of plain host calls has none.
    pub(super) details: Option<Box<Details>>,
}

/// The largest of each peak, and the sum of each amount.
#[derive(Clone, Default)]
pub(super) struct Details {
    pub(super) running: u64,
    pub(super) wait_ns: Option<u64>,
    pub(super) builds: u64,
    pub(super) trace_ns: u64,
    pub(super) compile_ns: u64,
    pub(super) peak_bytes: Option<u64>,
    /// With the number of their executable.
    pub(super) temporaries: Option<(u64, Option<u64>)>,
    pub(super) delta_bytes: Option<i64>,
    /// With the end of its call.
    pub(super) last_delta: Option<(u64, i64)>,
    pub(super) holdings: Option<Holdings>,
    /// The FLOPs and the bytes accessed, each with the number of calls that it is known for.
    pub(super) work: [(u64, u64); 2],
    pub(super) overhead_ns: Option<u64>,
    pub(super) probes: Option<u64>,
    pub(super) probe_ns: Option<u64>,
    pub(super) is_probed: bool,
    pub(super) feeds: Option<(u64, String)>,
    /// The bytes in, the bytes out and the shapes of the call with the most bytes.
    pub(super) buffers: Option<(u64, u64, String)>,
}

fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).reduce(u64::saturating_add)
}

impl Details {
    /// What a span or an event says of its `calls`, of which the last ended at `end_ns`.
    pub(super) fn of(fields: &Fields, calls: u64, end_ns: u64) -> Details {
        let Numbers { held_bytes, live_bytes, buffer_in_bytes, buffer_out_bytes, .. } =
            fields.numbers;
        let numbers = &fields.numbers;
        Details {
            peak_bytes: numbers.peak_bytes,
            temporaries: numbers.temp_bytes.map(|bytes| (bytes, numbers.executable)),
            delta_bytes: numbers.delta_bytes,
            last_delta: numbers.delta_bytes.map(|bytes| (end_ns, bytes)),
            holdings: (held_bytes.zip(live_bytes))
                .map(|(held, live)| Holdings::of_call(end_ns, held, live)),
            work: [numbers.flops, numbers.bytes_accessed]
                .map(|amount| amount.map_or((0, 0), |amount| (amount, calls))),
            overhead_ns: numbers.overhead_ns,
            probes: numbers.probes,
            probe_ns: numbers.probe_ns,
            feeds: numbers.feeds_bytes.map(|bytes| (bytes, fields.feeds.clone())),
            buffers: (buffer_in_bytes.zip(buffer_out_bytes))
                .map(|(taken, given)| (taken, given, fields.buffer_shapes.clone())),
            ..Details::default()
        }
    }

    /// For a call of whose time only a part is counted, since that would give a wrong rate.
    pub(super) fn forget_work(&mut self) {
        self.work = Default::default();
    }

    pub(super) fn add_wait(&mut self, wait_ns: Option<u64>) {
        self.wait_ns = sum(self.wait_ns, wait_ns);
    }

    pub(super) fn add_build(&mut self, trace_ns: u64, compile_ns: u64) {
        self.builds += 1;
        self.trace_ns += trace_ns;
        self.compile_ns += compile_ns;
    }

    pub(super) fn merge(&mut self, other: &Details) {
        self.running += other.running;
        self.add_wait(other.wait_ns);
        self.builds += other.builds;
        self.trace_ns += other.trace_ns;
        self.compile_ns += other.compile_ns;
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
        self.temporaries = self.temporaries.max(other.temporaries);
        if let Some((end_ns, bytes)) = other.last_delta {
            self.delta_bytes =
                other.delta_bytes.map(|new| new.saturating_add(self.delta_bytes.unwrap_or(0)));
            self.last_delta =
                self.last_delta.filter(|own| own.0 > end_ns).or(Some((end_ns, bytes)));
        }
        if let Some(holdings) = other.holdings {
            Holdings::merge(&mut self.holdings, holdings);
        }
        for (own, (amount, calls)) in self.work.iter_mut().zip(&other.work) {
            *own = (own.0.saturating_add(*amount), own.1 + calls);
        }
        self.overhead_ns = self.overhead_ns.max(other.overhead_ns);
        self.probes = sum(self.probes, other.probes);
        self.probe_ns = sum(self.probe_ns, other.probe_ns);
        self.is_probed |= other.is_probed;
        if let Some((bytes, step)) = &other.feeds {
            let own = self.feeds.get_or_insert_with(|| (0, step.clone()));
            own.0 = own.0.saturating_add(*bytes);
        }
        let bytes = |it: &Details| it.buffers.as_ref().map(|it| it.0.saturating_add(it.1));
        if bytes(other) > bytes(self) {
            self.buffers.clone_from(&other.buffers);
        }
    }
}

impl Figures {
    #[inline(always)]
    pub(super) fn add_call(&mut self, total_ns: u64, end_ns: u64) {
        if self.calls == 0 {
            self.first = (end_ns, total_ns);
        }
        self.last = (end_ns, total_ns);
        self.calls += 1;
        self.calls_ns += total_ns;
        self.durations.add(total_ns, 1);
    }

    pub(super) fn details(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    /// The calls that one `jab.step` event sums up.
    pub(super) fn of_probed_step(step: &Fields, now_ns: u64) -> Figures {
        let Numbers { calls, total_ns, self_ns, first_ns, last_ns, .. } = step.numbers;
        let [calls, calls_ns, self_ns, first_ns, last_ns] =
            [calls, total_ns, self_ns, first_ns, last_ns].map(|number| number.unwrap_or(0));
        let mut durations = Durations::default();
        for (time, count) in step.times.split(' ').filter_map(|pair| pair.split_once(':')) {
            if let (Ok(time), Ok(count)) = (time.parse(), count.parse()) {
                durations.add(time, count);
            }
        }
        let details = Details { is_probed: true, ..Details::of(step, calls, now_ns) };
        let (first, last) = ((now_ns, first_ns), (now_ns, last_ns));
        Figures { calls, calls_ns, self_ns, durations, first, last, details: Some(details.into()) }
    }

    pub(super) fn merge(&mut self, other: &Figures) {
        if other.calls > 0 {
            if self.calls == 0 || other.first.0 < self.first.0 {
                self.first = other.first;
            }
            if self.calls == 0 || other.last.0 >= self.last.0 {
                self.last = other.last;
            }
        }
        self.calls += other.calls;
        self.calls_ns += other.calls_ns;
        self.self_ns += other.self_ns;
        self.durations.merge(&other.durations);
        if let Some(details) = &other.details {
            self.details().merge(details);
        }
    }
}
