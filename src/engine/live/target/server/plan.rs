//! How one instance or service is started, found and stopped, with all placeholders filled in.

use std::net::SocketAddr;

use crate::engine::hosts::ports::{accepts, resolve};
use crate::measure::Grouping;
use crate::os;
use crate::targets::{Pid, Placeholders, Service, TargetSettings, Transport};

pub(super) enum Readiness {
    Prints(String),
    /// On one of these.
    Listens(Vec<Transport>),
    /// A service with no port of peerbench's gives no sign.
    AtOnce,
}

/// It has no `Debug`, since it may hold the password.
pub(super) struct Plan {
    pub by: Grouping,
    pub name: String,
    /// As in "instance 2: ", or empty for a target's only instance.
    pub label: String,
    pub address: SocketAddr,
    /// The `address` that it was given.
    pub fixed: Option<String>,
    /// Empty for one that is running already.
    pub start: Vec<String>,
    pub config: Option<String>,
    pub readiness: Readiness,
    pub pid: Option<Pid>,
    pub stop: Vec<String>,
    transport: Transport,
    pub placeholders: Placeholders,
}

impl Plan {
    /// `known` has the login, and the services' ports.
    pub fn of_instance(
        settings: &TargetSettings,
        place: usize,
        address: SocketAddr,
        known: &Placeholders,
    ) -> Self {
        let own = known.clone().with("host", address.ip()).with("port", address.port());
        let placeholders = own.with("instance", place + 1).with("config", "/dev/stdin");
        Self {
            by: Grouping::Instance,
            name: (place + 1).to_string(),
            label: settings.label_of_instance(place),
            address,
            fixed: settings.addresses().get(place).cloned(),
            start: placeholders.fill_in_all(&settings.start),
            config: settings.config.as_ref().map(|text| placeholders.fill_in(text)),
            readiness: settings
                .ready
                .clone()
                .map_or(Readiness::Listens(vec![settings.transport]), Readiness::Prints),
            pid: settings.pid.clone().map(|pid| match pid {
                Pid::Command(words) => Pid::Command(placeholders.fill_in_all(&words)),
                number => number,
            }),
            stop: placeholders.fill_in_all(&settings.stop),
            transport: settings.transport,
            placeholders,
        }
    }

    /// `known` has its own port too.
    pub fn of_service(name: &str, service: Service, address: SocketAddr, known: &Placeholders) -> Self {
        let placeholders = known.clone().with("host", address.ip());
        let has_port = service.start.iter().any(|word| word.contains(&format!("{{{name}.port}}")));
        Self {
            by: Grouping::Service,
            name: name.into(),
            label: Service::label(name),
            address,
            fixed: None,
            start: placeholders.fill_in_all(&service.start),
            config: None,
            readiness: match service.ready {
                Some(text) => Readiness::Prints(text),
                None if has_port => Readiness::Listens(vec![Transport::Tcp, Transport::Udp]),
                None => Readiness::AtOnce,
            },
            pid: (!service.pid.is_empty()).then(|| Pid::Command(placeholders.fill_in_all(&service.pid))),
            stop: placeholders.fill_in_all(&service.stop),
            transport: Transport::Tcp,
            placeholders,
        }
    }

    /// A name's addresses are tried anew, since the server may by now listen on another than the first.
    pub fn present_address(&self) -> Result<SocketAddr, String> {
        self.fixed.as_deref().map_or(Ok(self.address), resolve)
    }

    /// Another server on its port would pass for this one.
    pub fn is_port_taken(&self) -> bool {
        is_served(self.address, self.transport) == Some(true)
    }
}

/// `None` where the system cannot tell.
pub(super) fn is_served(address: SocketAddr, transport: Transport) -> Option<bool> {
    match transport {
        Transport::Tcp | Transport::WebSocket => Some(accepts(address)),
        Transport::Udp => Some(os::socket_table("udp")?.iter().any(|row| row.port == address.port())),
    }
}
