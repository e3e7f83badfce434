//! Carries out the faults that strike on the server's host: restarts, pauses and commands. Only a `pid` command is waited for.

use std::sync::Arc;
use std::time::Duration;

use super::deployment::Deployment;
use super::life::Server;
use super::process::{GRACE, Launcher, PROBING_PERIOD};
use crate::engine::live::worker::failure::Failure;
use crate::os::{Guarded, NOT_STARTED};
use crate::programs::command_line;
use crate::protocol::TargetNews;
use crate::units::Time;
use crate::workload::{Fault, FaultKind, Phases};

/// Each goes by its place among the run's faults.
pub(super) struct Faults {
    phases: Arc<Phases>,
    next: usize,
    /// Until the server is ready again.
    restart: Option<usize>,
    pause: Option<usize>,
    commands: Vec<(usize, Guarded)>,
    /// Until then, a command may have put another process in the place of one that was running already.
    may_replace_until: Time,
    has_server_ended: bool,
    pub news: Vec<TargetNews>,
}

impl Faults {
    pub fn new(phases: Arc<Phases>) -> Self {
        Self {
            phases,
            next: 0,
            restart: None,
            pause: None,
            commands: Vec::new(),
            may_replace_until: Time::START,
            has_server_ended: false,
            news: Vec::new(),
        }
    }

    pub fn next_due(&self, now: Time) -> Time {
        let faults = &self.phases.faults;
        let ends = self.restart.iter().chain(&self.pause).map(|place| faults[*place].during.end);
        let due = ends.chain(faults.get(self.next).map(|fault| fault.during.start));
        due.map(|time| if time > now { time } else { now + PROBING_PERIOD.into() })
            .min()
            .unwrap_or(Time::NEVER)
    }

    /// Does all that is due. It also sees whether the server has ended unasked, after which there is nothing to do.
    pub fn catch_up(
        &mut self,
        now: Time,
        deployment: &mut Deployment,
        launcher: &Launcher<'_>,
    ) -> Result<(), Failure> {
        let phases = self.phases.clone();
        while !self.has_server_ended {
            self.follow_commands(now)?;
            if let Some(place) = self.pause.take_if(|place| phases.faults[*place].during.end <= now) {
                deployment.instances.iter_mut().for_each(Server::thaw);
                self.note_over(place);
            }
            if let Some(how) = self.follow_servers(now, deployment, launcher)? {
                self.has_server_ended = true;
                self.news.push(TargetNews::ServerEnded(how));
            } else if let Some(fault) = phases.faults.get(self.next).filter(|it| it.during.start <= now) {
                self.begin(self.next, fault, deployment, launcher)?;
                self.next += 1;
            } else {
                break;
            }
        }
        Ok(())
    }

    fn note_over(&mut self, place: usize) {
        self.news.push(TargetNews::FaultOver(place));
    }

    fn begin(
        &mut self,
        place: usize,
        fault: &Fault,
        deployment: &mut Deployment,
        launcher: &Launcher<'_>,
    ) -> Result<(), Failure> {
        let remark = |what: &str| {
            let whom = fault.instance.map(|place| format!(" (instance {})", place + 1)).unwrap_or_default();
            launcher.log.remark(&format!(
                "{what}{whom} at {}, for {:?}",
                fault.during.start.since_start(),
                fault.name
            ))
        };
        match fault.kind {
            FaultKind::Restart => {
                deployment.struck_by(fault).for_each(Server::kill);
                remark("kills the server");
                self.restart.replace(place).into_iter().for_each(|unfinished| self.note_over(unfinished));
            }
            FaultKind::Pause => {
                for server in deployment.struck_by(fault) {
                    if !server.freeze(fault.during.end - fault.during.start)? {
                        return Err(failure(fault, "the server has no known process to pause by now"));
                    }
                }
                remark("pauses the server");
                self.pause = Some(place);
            }
            FaultKind::Command => {
                let words = words_of(fault, &mut deployment.instances[fault.instance.unwrap_or(0)])?;
                remark("runs a command");
                self.commands.push((place, launcher.command(&words)?));
            }
            FaultKind::Cut | FaultKind::Degrade | FaultKind::Crash => return Ok(()),
        }
        self.news.push(TargetNews::FaultBegun(place));
        Ok(())
    }

    fn follow_commands(&mut self, now: Time) -> Result<(), Failure> {
        for (place, mut command) in std::mem::take(&mut self.commands) {
            let fault = &self.phases.faults[place];
            self.may_replace_until =
                self.may_replace_until.max(fault.during.end.max(now) + self.phases.aftermath);
            let what = match command.wait_for(Duration::ZERO) {
                None => {
                    self.commands.push((place, command));
                    continue;
                }
                Some(status) if status.success() => {
                    self.note_over(place);
                    continue;
                }
                Some(status) if status.code() == Some(NOT_STARTED.into()) => "did not start".into(),
                Some(status) => format!("ended ({status})"),
            };
            return Err(failure(fault, &format!("`{}` {what}", command_line(&fault.words))));
        }
        Ok(())
    }

    /// Returns how the server has ended, if that is no part of a fault.
    fn follow_servers(
        &mut self,
        now: Time,
        deployment: &mut Deployment,
        launcher: &Launcher<'_>,
    ) -> Result<Option<String>, Failure> {
        let restart = self.restart.map(|place| &self.phases.faults[place]);
        for server in deployment.all() {
            let ending = match restart.filter(|_| server.is_down) {
                Some(Fault { during, .. }) if now < during.end => None,
                Some(Fault { name, during, .. }) => (server.revive(launcher, now - during.end)?.err())
                    .map(|why| format!("it did not come up again after {name:?}: {why}")),
                None => {
                    if server.plan.pid.is_some() && now < self.may_replace_until && server.usage.is_gone() {
                        server.usage.lose_sight();
                    }
                    server.ending()
                }
            };
            if let Some(how) = ending {
                return Ok(Some(format!("{}{how}", server.plan.label)));
            }
        }
        if let Some(place) = self.restart.take_if(|_| deployment.all().all(|server| !server.is_down)) {
            self.note_over(place);
        }
        Ok(None)
    }

    /// At the end of the run. A command that still runs has excused all that came after its start.
    pub fn await_commands(&mut self, now: Time) -> Result<(), Failure> {
        if self.has_server_ended {
            return Ok(());
        }
        self.commands.iter_mut().for_each(|(_, command)| _ = command.wait_for(GRACE));
        self.follow_commands(now)?;
        self.commands.first().map_or(Ok(()), |(place, _)| {
            let fault = &self.phases.faults[*place];
            let cure = "make the run longer, or the command shorter";
            Err(failure(fault, &format!("`{}` outlasted the run; {cure}", command_line(&fault.words))))
        })
    }

    pub fn end_commands(&mut self) {
        self.commands.drain(..).for_each(|(_, mut command)| command.terminate(GRACE));
    }
}

fn failure(fault: &Fault, what: &str) -> Failure {
    Failure::Target(format!("faults.{}: {what}", fault.name))
}

fn words_of(fault: &Fault, server: &mut Server) -> Result<Vec<String>, Failure> {
    let pid = server.pid().map(|pid| pid.to_string());
    if pid.is_none() && fault.names_the_pid() {
        return Err(failure(fault, "the server has no known process for {pid} by now"));
    }
    Ok(server.plan.placeholders.clone().with("pid", pid.unwrap_or_default()).fill_in_all(&fault.words))
}
