//! Times, memory and processor use.

use std::time::{Duration, Instant};

pub const IDLE_WINDOW: Duration = Duration::from_secs(30);

pub fn millis(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

/// The median and the greatest.
pub fn spread(mut samples: Vec<f64>) -> (f64, f64) {
    samples.sort_by(f64::total_cmp);
    (samples[samples.len() / 2], samples[samples.len() - 1])
}

/// The sum of these fields of the process's memory summary.
pub fn megabytes(pid: u32, fields: &[&str]) -> f64 {
    let summary = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
    let lines = summary
        .lines()
        .filter_map(|line| line.split_once(':'))
        .filter(|(name, _)| fields.contains(name));
    lines
        .map(|(_, size)| size.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0 / 1e6)
        .sum()
}

/// All the processor time that the process has used.
pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit(')').next().unwrap().split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

/// The share of one core, in percent, that the process uses while `work` runs.
pub fn cpu_during(pid: u32, work: impl FnOnce()) -> f64 {
    let before = cpu_seconds(pid);
    let took = millis(work);
    (cpu_seconds(pid) - before) * 100_000.0 / took
}
