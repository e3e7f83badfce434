//! Pools the workers' totals into a run's measurements and the harness's health.

use super::Run;
use crate::engine::Stopped;
use crate::engine::hosts::clock::{self, Nanos};
use crate::engine::hosts::cluster::Role;
use crate::engine::hosts::control::HostReading;
use crate::engine::hosts::sync::one_way_bound;
use crate::measure::{Health, HostLoad, RunOutput, Tally};
use crate::network::Meter;
use crate::units::Span;

impl Run<'_> {
    pub(super) fn clock_error(&self, end: Nanos) -> Span {
        let opens = end.min(self.start + clock::nanos(self.setup.workload.window.warmup));
        let in_use = self.fleet.hosts().filter(|host| !self.workers_of(*host).is_empty());
        let errors: Vec<_> =
            in_use.map(|host| self.fleet.connected(host).clock.error(self.start, opens, end)).collect();
        clock::span(one_way_bound(&errors))
    }

    pub(super) fn pool_health(&self, loads: &[HostReading]) -> Health {
        let tallies = || self.workers.iter().flat_map(|worker| &worker.totals).map(|totals| totals.counts);
        let sent: u64 = tallies().map(|tally| tally.sent).sum();
        let lost_datagrams = sent.saturating_sub(tallies().map(|tally| tally.read).sum());
        let mut pooled = Health { kernel_drops: Some(0), lost_datagrams, ..Health::default() };
        for (host, load) in loads.iter().enumerate() {
            let totals = || self.workers[self.workers_of(host)].iter().flat_map(|worker| &worker.totals);
            let kernel_drops: Option<u64> = totals().map(|totals| totals.kernel_drops).sum();
            pooled.merge(&Health {
                kernel_drops,
                stray_datagrams: totals().map(|totals| totals.strays).sum(),
                hosts: vec![HostLoad {
                    name: self.fleet.name(host).into(),
                    cpu_pct: load.cpu_pct,
                    steal_pct: load.steal_pct,
                    memory_used_bytes: load.memory_used_bytes,
                    lateness: self.health[host].lateness_per_hop(),
                    kernel_drops: kernel_drops.unwrap_or(0),
                    processes: self.workers_of(host).len(),
                    worker_pss_bytes: load.worker_pss_bytes,
                    capped_buffer_bytes: self.fleet.connected(host).facts.capped_buffer_bytes,
                }],
                ..self.health[host].clone()
            });
        }
        pooled
    }

    pub(super) fn finish(self, health: Health, loads: &[HostReading]) -> Result<RunOutput, Stopped> {
        let server_host = self.fleet.cluster().host_of(Role::Server);
        let shared_host = Some(&loads[server_host]).filter(|_| self.workers_of(server_host).len() > 1);
        let mut of_target = Vec::new();
        let mut meters = vec![Meter::default(); self.locations.len()];
        for totals in self.workers.into_iter().flat_map(|worker| worker.totals) {
            for (node, meter) in totals.meters {
                meters[node.index()] = meter;
            }
            of_target.push(totals.target);
        }
        let mut output = self
            .sequencer
            .finish(self.timeline, &meters)
            .map_err(|refusal| Stopped::Failed(self.setup.blame(&refusal.into())))?;
        let unreadable =
            |error| Stopped::Failed(format!("cannot read the run's log back from the disk: {error}"));
        output.log = self.spill.whole(&output.log).map_err(unreadable)?;
        // A run that was given up has no reading for its whole window.
        output.measurements.load.server_cpu =
            output.seconds.iter().try_fold(Span::ZERO, |sum, second| Some(sum + second.server_cpu?));
        if let Some(target) = &self.target {
            target.complete(&mut output, &of_target, shared_host);
            target.failure_in(&output).map_or(Ok(()), |failure| Err(Stopped::Failed(failure)))?;
        }
        output.measurements.health = Some(health);
        Ok(output)
    }
}
