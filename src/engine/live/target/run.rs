//! What the orchestrator keeps of a real server during one run.

use std::time::Duration;

use super::server::GRACE;
use crate::engine::Stopped;
use crate::engine::hosts::control::{HostReading, Order, encode};
use crate::engine::hosts::fleet::Fleet;
use crate::engine::live::control::{Instruction, TargetTotals};
use crate::engine::live::nat::Location;
use crate::engine::run_setup::RunSetup;
use crate::measure::{Group, Incidents, RunOutput};
use crate::os::{Excerpt, Secret};
use crate::programs::quote;
use crate::targets::{Service, Target};
use crate::workload::FaultKind;

/// Of its start, and again of its end.
const MOST_LOG_BYTES: usize = 512 << 10;
const LOG_LINES_QUOTED: usize = 5;

pub(in crate::engine::live) struct TargetRun {
    name: String,
    /// Those of its instances and services.
    labels: Vec<String>,
    pub password: Option<Secret>,
    /// `None` for a server that was running already, with no command beside it.
    pub log: Option<Excerpt>,
    /// What each worker said of its first bots.
    pub connections: Vec<Result<(), String>>,
    /// Of its instances.
    pub ports: Vec<u16>,
    pub has_stop: bool,
    /// How long ending all of it may take.
    pub longest_ending: Duration,
}

impl TargetRun {
    pub fn of(setup: &RunSetup<'_>) -> Result<Option<Self>, Stopped> {
        let has_commands = setup.workload.phases.faults.iter().any(|fault| fault.kind == FaultKind::Command);
        let new = |target: &Target| {
            let settings = &target.settings;
            let (has_stop, services) = (settings.has_stop(), settings.services().count());
            let stopping = if has_stop { settings.start_timeout.into() } else { Duration::ZERO };
            Ok(Self {
                labels: (0..settings.instances())
                    .map(|place| settings.label_of_instance(place))
                    .chain(settings.services().map(|(name, _)| Service::label(name)))
                    .filter(|label| !label.is_empty())
                    .collect(),
                ports: Vec::new(),
                has_stop,
                longest_ending: stopping + GRACE * (settings.instances() + services) as u32,
                password: target.password().map_err(|invalid| Stopped::GaveUp(invalid.to_string()))?,
                log: (!settings.start.is_empty() || services > 0 || has_commands)
                    .then(|| Excerpt::new(MOST_LOG_BYTES)),
                name: target.name.clone(),
                connections: Vec::new(),
            })
        };
        setup.scenario.subject.target().map(new).transpose()
    }

    /// `server` is where the server's worker runs.
    pub fn send_addresses(&self, server: Location, fleet: &Fleet) {
        for host in fleet.hosts() {
            let all = self
                .ports
                .iter()
                .map(|&port| Location { port, ..server }.address_from(host, fleet))
                .collect();
            fleet
                .send(host, Order::TellAll(encode(&Instruction::Addresses { all, outside_nat: Vec::new() })));
        }
    }

    /// A server that lets in no one is set up wrongly. One that lets in some has met a limit.
    pub fn refusal_of_all(&self) -> Option<String> {
        let reason = self.connections.first()?.as_ref().err()?;
        self.connections.iter().all(Result::is_err).then(|| format!("no bot could connect: {reason}"))
    }

    /// Where the `trouble` is one instance's or service's, only its own lines.
    fn end_of_log(&self, trouble: &str) -> Option<String> {
        let label = self.labels.iter().find(|label| trouble.starts_with(*label)).map_or("", String::as_str);
        let lines = self.log.as_ref()?.last_lines().filter_map(|line| line.strip_prefix(label));
        let lines = lines.filter(|line| !line.trim().is_empty()).take(LOG_LINES_QUOTED);
        lines.map(|line| quote(None, line.as_bytes())).reduce(|later, line| format!("{line} / {later}"))
    }

    pub fn explain(&self, failure: &str) -> String {
        let log =
            self.end_of_log(failure).map_or(String::new(), |end| format!(". The server's log ends: {end}"));
        format!("target {}: {failure}{log}", self.name)
    }

    /// One that shuts its bots out before it has served any is set up wrongly too.
    pub fn failure_in(&self, output: &RunOutput) -> Option<String> {
        let tally =
            output.measurements.target.as_ref().filter(|it| !it.has_delivered && it.crash.is_none())?;
        let Incidents { bots, first_reason } = &tally.disconnects;
        let failure = format!("most bots lost their connections before any got an update: {first_reason}");
        (bots * 2 > tally.admitted_bots).then(|| self.explain(&failure))
    }

    /// `shared_host` is the server's, where it had bots too.
    pub fn complete(
        &self,
        output: &mut RunOutput,
        totals: &[TargetTotals],
        shared_host: Option<&HostReading>,
    ) {
        let Some(tally) = &mut output.measurements.target else { return };
        tally.memory_bytes = output.seconds.iter().filter_map(|it| it.server_memory_bytes).max();
        let traffic = output.measurements.load.traffic.get_or_insert_default();
        [traffic.server_bytes_in, traffic.server_bytes_out] =
            [0, 1].map(|way| output.seconds.iter().filter_map(|it| Some(it.server_bytes?[way])).sum());
        tally.bot_cpu_pct = totals.iter().filter_map(|it| it.bot_cpu_pct).reduce(f64::max);
        tally.bots_left_unread = totals.iter().any(|it| it.bots_left_unread);
        tally.is_server_elsewhere = totals.iter().any(|it| it.is_server_elsewhere);
        tally.has_unheeded_fixes = totals.iter().any(|it| it.has_unheeded_fixes);
        tally.shared_host_cpu_pct = shared_host.map(|host| host.cpu_pct);
        let processes = || totals.iter().flat_map(|it| &it.processes);
        let times =
            || processes().filter_map(|(.., usage)| Some(usage.cpu?.as_secs_f64())).filter(|it| *it > 0.0);
        tally.busiest_share = times().reduce(f64::max).map(|most| most / times().sum::<f64>());
        for (by, name, usage) in processes() {
            let groups = &mut output.measurements.groups;
            match groups.iter_mut().find(|group| (group.by, &group.name) == (*by, name)) {
                Some(group) => group.process = Some(*usage),
                None => groups.push(Group::of_process(*by, name, *usage)),
            }
        }
        if let Some((_, how)) = &mut tally.crash
            && let Some(end) = self.end_of_log(how)
        {
            *how += &format!(", and its log ends: {end}");
        }
    }
}
