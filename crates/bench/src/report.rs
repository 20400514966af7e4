//! A run's figures, for people and as JSON.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;

use crate::limits::Limits;

/// In microseconds, to three digits.
pub struct Times(Histogram<u64>);

impl Default for Times {
    fn default() -> Times {
        Times(Histogram::new_with_max(1 << 40, 3).expect("these bounds are valid"))
    }
}

impl Times {
    pub fn note(&mut self, took: Duration) {
        self.0.saturating_record(took.as_micros() as u64);
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    pub fn ms_at(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1000.0
    }

    pub fn percentiles(&self) -> Option<Percentiles> {
        let [p50, p90, p99, p999, max] = [0.5, 0.9, 0.99, 0.999, 1.0].map(|it| self.ms_at(it));
        (self.count() > 0).then_some(Percentiles { p50, p90, p99, p999, max })
    }
}

#[derive(Serialize)]
pub struct Percentiles {
    p50: f64,
    p90: f64,
    p99: f64,
    p999: f64,
    max: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub servers: Option<u32>,
    pub clients: u32,
    pub rate: Option<u32>,
    pub seconds: f64,
    pub allocations: u64,
    pub allocations_per_second: f64,
    /// Those that were made meanwhile.
    pub deallocations: u64,
    pub allocate_ms: Option<Percentiles>,
    pub deallocate_ms: Option<Percentiles>,
    /// Every server was held at some time, which stopped or slowed the run.
    pub ran_out_of_servers: bool,
    /// Requests that were due at the fixed rate, and not sent by twice the run's length.
    pub unsent: u64,
    pub given_twice: u64,
    pub errors: u64,
    pub first_error: Option<String>,
    pub limits: Option<Limits>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report {
            allocations,
            deallocations,
            seconds,
            clients,
            allocations_per_second: rate,
            ..
        } = self;
        writeln!(
            f,
            "{rate:.0} allocations a second: {allocations} in {seconds:.1} s, and {deallocations} deallocations. Clients: {clients}."
        )?;
        if self.ran_out_of_servers {
            writeln!(f, "It ran out of servers.")?;
        }
        if self.unsent > 0 {
            writeln!(
                f,
                "It fell behind the rate, and gave up with {} unsent, which the times leave out.",
                self.unsent
            )?;
        }
        writeln!(f, "\nms            median       90%       99%     99.9%     worst")?;
        for (name, times) in [("allocate", &self.allocate_ms), ("deallocate", &self.deallocate_ms)]
        {
            if let Some(Percentiles { p50, p90, p99, p999, max }) = times {
                writeln!(f, "{name:<10}{p50:>10.2}{p90:>10.2}{p99:>10.2}{p999:>10.2}{max:>10.2}")?;
            }
        }
        if let Some((limits, times)) = self.limits.as_ref().zip(self.allocate_ms.as_ref()) {
            let Limits { healthz_per_second: most, round_trip_ms, fsync_ms } = limits;
            writeln!(
                f,
                "\n/healthz answers 64 clients {most:.0} times a second; this is {:.0}% of that.",
                100.0 * rate / most
            )?;
            let times_the_floor = times.p50 / (round_trip_ms + fsync_ms);
            writeln!(
                f,
                "A round trip takes {round_trip_ms:.3} ms, and an fsync here {fsync_ms:.3} ms; the median is {times_the_floor:.1} times their sum."
            )?;
        }
        write!(f, "\nServers given twice: {}. Errors: {}.", self.given_twice, self.errors)
    }
}
