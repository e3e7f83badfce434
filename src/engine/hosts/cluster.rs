//! The cluster file.

use std::net::IpAddr;
use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;
use smart_default::SmartDefault;

use super::ports::PortRange;
use super::slurm;
use crate::experiment::{BadInput, Source};
use crate::invalid::Invalid;
use crate::keys;

const MAX_HOSTS: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Launcher {
    #[default]
    Ssh,
    Slurm,
    /// This machine.
    #[serde(skip)]
    Local,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ClockSource {
    #[default]
    Estimate,
    /// The hosts' wall clocks agree, through chrony or PTP.
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    Peers,
    Server,
    MeasuringNode,
}

#[derive(Clone, Debug, SmartDefault, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Host {
    pub name: String,
    /// Whether it is this very machine, which then needs no sshd.
    pub local: bool,
    #[default(vec![Role::Peers])]
    pub roles: Vec<Role>,
    pub address: Option<String>,
    pub bind: Option<IpAddr>,
    pub ports: Option<PortRange>,
    pub max_peers: Option<usize>,
    #[default(".cache/peerbench")]
    pub work_dir: String,
    pub binary: Option<String>,
}

impl Host {
    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }
}

/// Once read, it has peers somewhere, and exactly one host each for the server and the measuring node.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Cluster {
    pub launcher: Launcher,
    pub ssh_options: Vec<String>,
    pub slurm_options: Vec<String>,
    emulate_delay: Option<bool>,
    pub clock: ClockSource,
    pub hosts: Vec<Host>,
}

impl Cluster {
    pub fn local() -> Self {
        let roles = vec![Role::Peers, Role::Server, Role::MeasuringNode];
        let host = Host { name: "local".into(), roles, address: Some("127.0.0.1".into()), ..Host::default() };
        Self { launcher: Launcher::Local, emulate_delay: Some(true), hosts: vec![host], ..Self::default() }
    }

    pub fn read(path: &Path) -> Result<Self, BadInput> {
        Self::parse(&Source::read(path)?, |_| {})
    }

    /// Delays, roles and addresses mean nothing to the simulator.
    pub fn read_for_simulator(path: &Path) -> Result<Self, BadInput> {
        Self::parse(&Source::read(path)?, |cluster| {
            cluster.emulate_delay = Some(true);
            for host in &mut cluster.hosts {
                (host.roles, host.address) = (vec![Role::Peers], None);
            }
        })
    }

    fn parse(source: &Source, adjust: fn(&mut Self)) -> Result<Self, BadInput> {
        let cluster = keys::deserialize("", source.parse()?.into()).and_then(|mut cluster| {
            adjust(&mut cluster);
            cluster.complete()
        });
        cluster.map_err(|invalid| source.locate(&invalid))
    }

    pub fn launcher_of(&self, host: &Host) -> Launcher {
        if host.local { Launcher::Local } else { self.launcher }
    }

    pub fn emulates_delay(&self) -> bool {
        self.emulate_delay == Some(true)
    }

    /// By `max_peers` alone.
    pub fn most_peers(&self) -> usize {
        let peers_hosts = self.hosts.iter().filter(|host| host.has(Role::Peers));
        peers_hosts.map(|host| host.max_peers.unwrap_or(usize::MAX)).fold(0, usize::saturating_add)
    }

    /// The host of the server, or of the measuring node.
    pub fn host_of(&self, role: Role) -> usize {
        self.hosts.iter().position(|host| host.has(role)).expect("each role has a host")
    }

    fn complete(mut self) -> Result<Self, Invalid> {
        if self.emulate_delay.is_none() {
            let reason = "missing; write `emulate_delay = true` above the hosts to add the experiment's \
                network.delay to each datagram, or false where the server and the measuring node really are far away";
            return Err(Invalid::new("emulate_delay", reason));
        }
        if self.launcher == Launcher::Ssh && !self.slurm_options.is_empty() {
            return Err(Invalid::new("slurm_options", "they have no effect unless launcher = \"slurm\""));
        }
        if self.hosts.is_empty() && self.launcher == Launcher::Slurm {
            let nodes = slurm::allocated_nodes().map_err(|reason| Invalid::new("hosts", reason))?;
            self.hosts = nodes.into_iter().map(|name| Host { name, ..Host::default() }).collect();
            // The server has a node to itself where there are enough.
            if self.hosts.len() > 2 {
                self.hosts[0].roles = vec![Role::Server];
            }
        }
        if !(1..=MAX_HOSTS).contains(&self.hosts.len()) {
            let reason = format!("list 1 to {MAX_HOSTS} hosts, each as [[hosts]] with a name");
            return Err(Invalid::new("hosts", reason));
        }
        (0..self.hosts.len()).try_for_each(|index| self.validate_host(index))?;
        let Some(first) = self.hosts.iter().position(|host| host.has(Role::Peers)) else {
            return Err(Invalid::new("hosts", "no host runs peers; add \"peers\" to the roles of one"));
        };
        self.assign(Role::Server, "server", first)?;
        self.assign(Role::MeasuringNode, "measuring-node", first)?;
        Ok(self)
    }

    fn validate_host(&self, index: usize) -> Result<(), Invalid> {
        let host = &self.hosts[index];
        let refuse = |key, reason: &str| Err(Invalid::new(format!("hosts[{index}].{key}"), reason));
        if host.name.trim().is_empty() {
            return refuse("name", "missing; give the name that ssh or Slurm knows the host by");
        }
        if self.hosts[..index].iter().any(|earlier| earlier.name == host.name) {
            return refuse("name", "this host is listed twice; list it once, with all its roles");
        }
        // srun would read a list of nodes, or the name of a file.
        if self.launcher == Launcher::Slurm && host.name.contains([',', '[', '/', ' ']) {
            return refuse("name", "name one node; to use a whole allocation, list no hosts");
        }
        if host.local && self.hosts[..index].iter().any(|earlier| earlier.local) {
            return refuse("local", "another host is this machine already; list it once, with all its roles");
        }
        if host.roles.is_empty() {
            return refuse("roles", "empty; give any of \"peers\", \"server\" and \"measuring-node\"");
        }
        if host.work_dir.starts_with("$HOME") {
            return refuse(
                "work_dir",
                "variables are not expanded; a relative path starts in the home folder",
            );
        }
        if host.max_peers == Some(0) {
            return refuse("max_peers", "give 1 or more, or take \"peers\" out of the roles");
        }
        Ok(())
    }

    /// Where delay is emulated it matters little where a single node runs, so it may be left to the `fallback`.
    fn assign(&mut self, role: Role, word: &str, fallback: usize) -> Result<(), Invalid> {
        let holders = self.hosts.iter().positions(|host| host.has(role)).collect_vec();
        match holders[..] {
            [_] => Ok(()),
            [] if self.emulates_delay() => {
                self.hosts[fallback].roles.push(role);
                Ok(())
            }
            [] => Err(Invalid::new(
                "emulate_delay",
                format!("false needs a far host with roles = [\"{word}\"]"),
            )),
            [first, second, ..] => Err(Invalid::new(
                format!("hosts[{second}].roles"),
                format!("{} is the {word} already; give that role to one host", self.hosts[first].name),
            )),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn parse(text: &str) -> Result<Cluster, String> {
        Cluster::parse(&Source { path: "lab.toml".into(), text: text.into() }, |_| {})
            .map_err(|error| error.0)
    }

    #[test]
    fn the_example_files_are_valid() {
        let paper = parse(include_str!("../../../examples/cluster/paper.toml")).unwrap();
        assert_eq!((paper.hosts.len(), paper.emulates_delay()), (8, false));
        assert_eq!((paper.host_of(Role::Server), paper.host_of(Role::MeasuringNode)), (6, 7));
        assert!(parse(include_str!("../../../examples/cluster/lab.toml")).unwrap().emulates_delay());
    }

    #[test]
    fn a_file_saved_on_windows_is_read_and_its_first_host_takes_the_open_roles() {
        let cluster =
            parse("\u{feff}emulate_delay = true\r\n[[hosts]]\r\nname = 'a'\r\n[[hosts]]\r\nname = 'b'\r\n");
        assert_eq!(cluster.unwrap().hosts[0].roles, [Role::Peers, Role::Server, Role::MeasuringNode]);
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_remedy() {
        for (ending, complaint) in [
            ("role = ['peers']", "lab.toml:4: hosts[0].role: unknown key \"role\"; did you mean \"roles\"?"),
            ("roles = ['peer']", "did you mean \"peers\"?"),
            ("roles = ['server']", "no host runs peers"),
            ("ports = '50-40'", "lab.toml:4: hosts[0].ports: \"50-40\" is no range of ports"),
            ("max_peers = 0", "lab.toml:4: hosts[0].max_peers: give 1 or more"),
            ("[[hosts]]\nname = 'a'", "lab.toml:5: hosts[1].name: this host is listed twice"),
            ("[[hosts]]", "lab.toml:4: hosts[1].name: missing"),
            (
                "roles = ['server']\n[[hosts]]\nname = 'b'\nroles = ['peers', 'server']",
                "a is the server already",
            ),
        ] {
            let error = parse(&format!("emulate_delay = true\n[[hosts]]\nname = 'a'\n{ending}")).unwrap_err();
            assert!(error.contains(complaint), "{error}");
        }
        assert!(parse("[[hosts]]\nname = 'a'").unwrap_err().contains("emulate_delay: missing"));
        assert!(parse("emulate_delay = false\n[[hosts]]\nname = 'a'").unwrap_err().contains("far host"));
    }
}
