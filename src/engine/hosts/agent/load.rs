//! The load of the cores that this host's workers may use, which can be few of a large machine's.

use sysinfo::System;

use crate::os::platform;

/// The time of those cores since the host started.
#[derive(Clone, Copy, Default)]
struct Ticks {
    all: u64,
    /// What a hypervisor gave to other guests, though this one had work.
    stolen: u64,
}

pub(super) struct LoadMeter {
    pub system: System,
    /// As Linux calls them. `None` for all.
    cores: Option<Vec<String>>,
    /// When the metering began.
    ticks: Option<Ticks>,
}

impl LoadMeter {
    pub fn new() -> Self {
        let cores =
            platform().allowed_cores().ok().map(|all| all.iter().map(|core| format!("cpu{core}")).collect());
        Self { system: System::new(), cores, ticks: None }
    }

    fn is_allowed(&self, core: &str) -> bool {
        self.cores.as_ref().is_none_or(|cores| cores.iter().any(|allowed| allowed == core))
    }

    fn read_ticks(&self) -> Option<Ticks> {
        let (statistics, mut sum) = (platform().read_statistics("stat")?, Ticks::default());
        for (_, fields) in
            statistics.lines().filter_map(|line| line.split_once(' ')).filter(|it| self.is_allowed(it.0))
        {
            // user, nice, system, idle, iowait, irq, softirq and steal.
            let ticks: Vec<u64> =
                fields.split(' ').take(8).map(|it| it.parse().ok()).collect::<Option<_>>()?;
            sum = Ticks { all: sum.all + ticks.iter().sum::<u64>(), stolen: sum.stolen + ticks.get(7)? };
        }
        Some(sum)
    }

    pub fn begin(&mut self) {
        self.system.refresh_cpu_usage();
        self.ticks = self.read_ticks();
    }

    /// Since the last reading, less so many cores' worth.
    pub fn read_cpu_pct(&mut self, less_cores: f64) -> f64 {
        self.system.refresh_cpu_usage();
        let allowed = self.system.cpus().iter().filter(|core| self.is_allowed(core.name()));
        let (sum, count) =
            allowed.fold((0.0, 0), |(sum, count), core| (sum + f64::from(core.cpu_usage()), count + 1));
        ((sum - 100.0 * less_cores) / f64::from(count.max(1))).max(0.0)
    }

    pub fn steal_pct(&self) -> Option<f64> {
        let (now, then) = self.read_ticks().zip(self.ticks)?;
        let all = now.all.checked_sub(then.all).filter(|all| *all > 0)?;
        Some(now.stolen.saturating_sub(then.stolen) as f64 * 100.0 / all as f64)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::os::OneCore;

    #[test]
    fn one_busy_core_is_the_whole_load_of_a_host_that_has_only_that() {
        let (_core, mut meter, began) = (OneCore::take().unwrap(), LoadMeter::new(), Instant::now());
        meter.begin();
        while began.elapsed().as_millis() < 400 {}
        assert!(meter.read_cpu_pct(0.0) > 90.0 && meter.steal_pct().is_some());
        assert_eq!(meter.system.cpus().iter().filter(|core| meter.is_allowed(core.name())).count(), 1);
    }
}
