//! The user's own machine as a host, and hosts behind a NAT.

use crate::clusters::TestCluster;
use crate::processes::assert_agrees_with_simulator;
use crate::support::{Outcome, finish, number};

const FLAT: &str = "\n[[hosts]]\nname = 'flat'\n";

/// With the measuring node on the laptop, and these further hosts.
fn at_home(more_hosts: &str) -> Option<TestCluster> {
    let cluster = TestCluster::in_namespaces()?;
    cluster.sandbox.write("hosts/cluster.toml", cluster.sandbox.read("hosts/home.toml") + more_hosts);
    Some(cluster)
}

#[track_caller]
fn from_laptop(cluster: &TestCluster, code: i32, arguments: &str) -> Outcome {
    let outcome = finish(cluster.peerbench(arguments).env("ON", "laptop"));
    assert_eq!(outcome.code, code, "{outcome:?}");
    outcome
}

#[track_caller]
fn assert_nothing_is_missed(cluster: &TestCluster) {
    let row = &assert_agrees_with_simulator(&cluster.sandbox, "out")[0];
    assert!(["missed", "stray_datagrams", "kernel_drops"].iter().all(|it| row[*it] == "0"), "{row:?}");
    assert!(number(row, "measuring_samples") > 20.0, "{row:?}");
}

#[test]
fn the_measuring_node_misses_nothing_behind_a_masquerade_with_nothing_forwarded() {
    let Some(cluster) = at_home("") else { return };
    // A router that takes in what no one asked for gives the port away, unless our datagram comes first.
    cluster.on_host("laptop-router", "nft flush chain ip router wall");
    assert!(
        from_laptop(&cluster, 0, "doctor").stdout.contains("UDP on 198.51.100.2 behind a NAT at 192.0.2.10")
    );
    from_laptop(&cluster, 0, "run small.toml --set peers=100 --set world.size=2000 --out out");
    assert_nothing_is_missed(&cluster);
}

#[test]
fn peers_behind_another_nat_that_changes_their_ports_reach_the_laptop_and_each_other() {
    let Some(cluster) = at_home(FLAT) else { return };
    cluster.configure("laptop", "ports = '40000-40009'");
    let shifted = (40_000..40_010)
        .map(|port| format!("{port} : 192.0.2.10 . {}", port + 7000))
        .collect::<Vec<_>>()
        .join(", ");
    cluster.on_host("laptop-router", &format!("nft 'insert rule ip router out oif eth0 meta l4proto udp snat ip to udp sport map {{ {shifted} }}'"));
    from_laptop(
        &cluster,
        0,
        "run small.toml --set scheme=p2p --set peers=30 --set network.uplink=unlimited --out out",
    );
    assert_nothing_is_missed(&cluster);
    let refusal = from_laptop(&cluster, 2, "run small.toml --set peers=2000 --out large").stderr;
    assert!(
        refusal.contains("host flat: its NAT would need") && refusal.contains("`max_peers`"),
        "{refusal}"
    );
}

#[test]
fn mappings_outlast_a_router_that_soon_forgets_them() {
    let Some(cluster) = at_home("") else { return };
    for timeout in ["udp_timeout", "udp_timeout_stream"] {
        cluster.on_host(
            "laptop-router",
            &format!("sh -c 'echo 18 >/proc/sys/net/netfilter/nf_conntrack_{timeout}'"),
        );
    }
    // Each peer first sends to the laptop after its own 20 s of silence.
    let options = "--set scheme=p2p --set network.keepalive=off --set events.rate=0.05 --set warmup=20s --set duration=2s";
    from_laptop(
        &cluster,
        0,
        &format!(
            "run small.toml {options} --set peers=150 --set world.size=200 --set network.uplink=unlimited --out out"
        ),
    );
    let row = &cluster.sandbox.table("out/runs.csv")[0];
    assert!(
        row["missed"] == "0" && row["lost_datagrams"] == "0" && number(row, "measuring_samples") > 5.0,
        "{row:?}"
    );
}

#[test]
fn doctor_names_a_nat_that_cannot_work() {
    let Some(cluster) = at_home("") else { return };
    cluster.on_host(
        "laptop-router",
        "nft insert rule ip router out oif eth0 meta l4proto udp masquerade fully-random",
    );
    let diagnosis = from_laptop(&cluster, 1, "doctor").stdout;
    assert!(
        diagnosis.contains("fault: host laptop: it is behind a symmetric NAT (192.0.2.10)"),
        "{diagnosis}"
    );
    assert_eq!(diagnosis.matches("fault:").count(), 1, "{diagnosis}");
    from_laptop(&cluster, 2, "run small.toml --out out");

    let server_at_home = "emulate_delay = true\nssh_options = ['-F', 'hosts/ssh_config']\n\
        [[hosts]]\nname = 'laptop'\nlocal = true\n[[hosts]]\nname = 'blade1'";
    cluster.sandbox.write("hosts/cluster.toml", server_at_home);
    let diagnosis = from_laptop(&cluster, 1, "doctor").stdout;
    assert!(
        diagnosis.contains("give the role `server` to another host")
            && diagnosis.matches("fault:").count() == 1,
        "{diagnosis}"
    );
}

#[test]
fn this_machine_is_a_host_in_both_engines_without_an_sshd() {
    let Some(cluster) = TestCluster::on_loopback(1) else { return };
    cluster.edit("cluster.toml", "name = \"home\"", "name = \"laptop\"\nlocal = true");
    cluster.exits(0, "run small.toml --out out");
    assert_agrees_with_simulator(&cluster.sandbox, "out");
    cluster.exits(0, "run small.toml --engine sim --set repeats=8 --out simulated");
    assert!(cluster.sandbox.read("simulated/manifest.json").contains("\"laptop\""));
    assert!(!cluster.sandbox.read("hosts/home.log").contains("Accepted"));
    cluster.configure("blade1", "local = true");
    assert!(cluster.exits(2, "doctor").stderr.contains("another host is this machine already"));
}
