//! All of a target that runs on the server's host: its services, and then its instances.

use std::net::SocketAddr;

use super::life::Server;
use super::plan::Plan;
use super::process::Launcher;
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::hosts::ports::resolve;
use crate::engine::live::control::WorkerSpec;
use crate::engine::live::worker::failure::Failure;
use crate::measure::{Grouping, ProcessUsage, ServerReading};
use crate::targets::Placeholders;
use crate::units::Time;
use crate::workload::{Fault, FaultKind};

#[derive(Default)]
pub(super) struct Deployment {
    pub instances: Vec<Server>,
    services: Vec<Server>,
}

impl Deployment {
    /// One after the other, so that each has its port before the next is given one. After an error, it holds those to end.
    pub fn start(
        &mut self,
        control: &mut ControlSocket,
        spec: &WorkerSpec,
        launcher: &Launcher<'_>,
    ) -> Result<(), Failure> {
        let settings = &launcher.target.settings;
        let plans = |kind| spec.topology.phases.faults.iter().any(|fault| fault.kind == kind);
        let mut known = Placeholders::of_login(settings.user.as_deref(), launcher.password.as_ref());
        for (name, service) in settings.services() {
            let address = SocketAddr::new(spec.binding.address, spec.binding.free_port()?);
            known = known.with(&format!("{name}.port"), address.port());
            let place = self.services.len();
            self.services.push(Server::new(Plan::of_service(name, service, address, &known), spec.window));
            self.services[place].start(control, launcher, spec.window)?;
        }
        for place in 0..settings.instances() {
            let address = match settings.addresses().get(place) {
                Some(fixed) => resolve(fixed).map_err(Failure::Target)?,
                None if plans(FaultKind::Restart) => {
                    (spec.binding.address, spec.binding.lasting_port()?).into()
                }
                None => (spec.binding.address, spec.binding.free_port()?).into(),
            };
            self.instances
                .push(Server::new(Plan::of_instance(settings, place, address, &known), spec.window));
            let instance = &mut self.instances[place];
            instance.start(control, launcher, spec.window)?;
            if let Some(objection) = plans(FaultKind::Pause).then(|| instance.objection_to_pause()).flatten()
            {
                return Err(instance.failure(&objection));
            }
        }
        let has_parts = self.instances.len() + self.services.len() > 1;
        self.all().for_each(|server| server.usage.is_a_part = has_parts);
        Ok(())
    }

    /// Whether any turns out to run elsewhere. Each that does has no usage from now on.
    pub fn look_for_launchers(&mut self) -> bool {
        let mut has_any = false;
        for server in self.all() {
            has_any |= server.turns_out_to_be_elsewhere();
        }
        has_any
    }

    /// In the order in which they are ended.
    pub fn all(&mut self) -> impl Iterator<Item = &mut Server> {
        self.instances.iter_mut().chain(self.services.iter_mut().rev())
    }

    pub fn struck_by(&mut self, fault: &Fault) -> impl Iterator<Item = &mut Server> {
        self.instances
            .iter_mut()
            .enumerate()
            .filter(|(place, _)| fault.strikes(*place))
            .map(|(_, instance)| instance)
    }

    /// The sums for each second of the window that has just ended, with its index. There are none where a part is unknown.
    pub fn read_if_due(&mut self, now: Time) -> Vec<(usize, ServerReading)> {
        let each = Vec::from_iter(self.all().map(|server| server.usage.read_if_due(now)));
        let sum = |place: usize| {
            let mut parts = each.iter().map(|seconds| seconds.get(place).copied());
            let first = parts.next()??;
            let (index, cpu, memory_bytes) = parts.try_fold(first, |(index, cpu, memory), part| {
                part.map(|part| (index, cpu + part.1, memory.zip(part.2).map(|(ours, theirs)| ours + theirs)))
            })?;
            Some((index, ServerReading::Process { cpu, memory_bytes }))
        };
        (0..).map_while(sum).collect()
    }

    pub fn next_reading(&mut self) -> Time {
        self.all().map(|server| server.usage.cpu.due).min().unwrap_or(Time::NEVER)
    }

    /// Empty where one server is all.
    pub fn usage(&self) -> Vec<(Grouping, String, ProcessUsage)> {
        let all = self.instances.iter().chain(&self.services).filter(|it| it.usage.is_a_part);
        all.map(|Server { plan, usage, .. }| (plan.by, plan.name.clone(), usage.whole())).collect()
    }
}
