//! Clusters over the real ssh, with sshds on loopback or in network namespaces.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill};

use crate::clusters::TestCluster;
use crate::processes::{
    Background, assert_agrees_with_simulator, assert_none_left, health, processes, wait_until,
};
use crate::support::{find_program, finish, number, require};

fn write_program(cluster: &TestCluster, name: &str, contents: impl AsRef<[u8]>) {
    cluster.sandbox.write(name, contents);
    fs::set_permissions(cluster.sandbox.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

/// The one copy of the binary in a work_dir.
fn copy_in(work_dir: &Path) -> PathBuf {
    let only_entry = |folder: &Path| {
        let entries: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert_eq!(entries.len(), 1, "{entries:?}");
        entries[0].clone()
    };
    only_entry(&only_entry(work_dir))
}

#[test]
fn four_hundred_peers_on_the_papers_eight_hosts_miss_nothing() {
    let Some(cluster) = TestCluster::on_loopback(6) else { return };
    cluster.configure("blade1", "max_peers = 49\nports = '20000-20059'");
    cluster.exits(0, "run small.toml --set peers=400 --set world.size=5000 --set warmup=3s --out out");
    assert_eq!(assert_agrees_with_simulator(&cluster.sandbox, "out")[0]["missed"], "0");
    let health = health(&cluster.sandbox, "out", 0);
    let hosts = health["hosts"].as_array().unwrap();
    assert_eq!(
        hosts.iter().map(|host| &host["processes"]).collect::<Vec<_>>(),
        [49, 70, 70, 70, 70, 70, 1, 1]
    );
    assert!(hosts.iter().all(|host| host["cpu_pct"].as_f64() > Some(0.0) && host["memory_used_bytes"] != 0));
    assert_eq!(cluster.sandbox.read("hosts/blade2.log").matches("Accepted publickey").count(), 1);
    assert_none_left(&cluster.sandbox);
}

#[test]
fn odd_names_options_and_paths_stay_data_and_the_binary_is_copied_once() {
    let Some(cluster) = TestCluster::on_loopback(1) else { return };
    let work_dir = "-it's \"a\" $(touch oops) `touch oops`; *!";
    cluster.configure("blade1", &format!("work_dir = '''{work_dir}'''"));
    cluster.sandbox.write("it's my.conf", cluster.sandbox.read("hosts/ssh_config"));
    cluster.edit("cluster.toml", "\"]", "\", \"-F\", \"it's my.conf\"]");
    cluster.sandbox.write("hosts/blade1/.bashrc", "echo Welcome; printf 'no end of line'");
    let inode = || {
        cluster.exits(0, "doctor");
        copy_in(&cluster.sandbox.path("hosts/blade1").join(work_dir)).metadata().unwrap().ino()
    };
    assert_eq!(inode(), inode());
    assert!(!cluster.sandbox.path("hosts/blade1/oops").exists());

    cluster.edit("cluster.toml", "name = \"home\"", "name = \"-oProxyCommand=touch oops\"");
    // Should ssh take it for a name, it must look nothing up.
    cluster
        .sandbox
        .write("it's my.conf", cluster.sandbox.read("hosts/ssh_config") + "Host *\n  ProxyCommand false\n");
    assert!(cluster.exits(1, "doctor").stdout.contains("host -oProxyCommand=touch oops: could not log in"));
    assert!(!cluster.sandbox.path("oops").exists());
}

#[test]
fn an_unknown_host_key_and_a_wrong_or_foreign_binary_are_refused_by_host_name() {
    let Some(cluster) = TestCluster::on_loopback(3) else { return };
    cluster.sandbox.write("hosts/blade3/.cache", "a file in place of the folder");
    let altered = [fs::read(env!("CARGO_BIN_EXE_peerbench")).unwrap(), vec![0]].concat();
    write_program(&cluster, "hosts/blade1/altered", altered);
    cluster.configure("blade1", "binary = '~/altered'");
    write_program(&cluster, "hosts/blade2/foreign", b"\x7fELF\0\0\0\0");
    cluster.configure("blade2", "binary = 'foreign'");
    cluster.edit(
        "ssh_config",
        "HostKeyAlias throwaway",
        "Host home\n  HostKeyAlias stranger\nHost *\nHostKeyAlias throwaway",
    );
    let refusal = cluster.exits(2, "run small.toml --out out").stderr;
    for complaint in [
        "host blade1: the binary ./altered differs from this one",
        "host blade2: the binary ./foreign did not run",
        "host blade3: could not copy the binary to ./.cache/peerbench/",
        "host home: could not log in",
        "Host key verification failed",
    ] {
        assert!(refusal.contains(complaint), "{refusal}");
    }
    assert!(!refusal.contains("host server") && !cluster.sandbox.path("out").exists(), "{refusal}");
}

#[test]
fn without_emulated_delay_only_the_measuring_node_is_reported() {
    let Some(cluster) = TestCluster::on_loopback(1) else { return };
    cluster.edit("cluster.toml", "emulate_delay = true", "emulate_delay = false\nclock = 'system'");
    cluster.configure("server", "ports = '20100'");
    cluster.exits(0, "run small.toml --set network.delay=2s --out out");
    let row = &cluster.sandbox.table("out/summary.csv")[0];
    assert!(row["mean_ms"] == row["measuring_mean_ms"] && number(row, "mean_ms") < 2000.0, "{row:?}");
    assert!(row["missed"] == "0" && number(row, "measuring_samples") < number(row, "delivered"), "{row:?}");
}

#[test]
fn a_clock_that_drifts_is_corrected_within_the_stated_bound() {
    let Some(cluster) = TestCluster::on_loopback(1).filter(|_| require("cc", find_program("cc").is_some()))
    else {
        return;
    };
    cluster.sandbox.write("fast.c", include_str!("../programs/fast_clock.c"));
    assert_eq!(finish(&mut cluster.command("cc -shared -fPIC -o hosts/home/fast.so fast.c")).code, 0);
    let peerbench = shlex::try_quote(env!("CARGO_BIN_EXE_peerbench")).unwrap();
    write_program(
        &cluster,
        "hosts/home/fast",
        format!("#!/bin/sh\nLD_PRELOAD=./fast.so exec {peerbench} \"$@\""),
    );
    cluster.configure("home", "binary = 'fast'");
    cluster.exits(
        0,
        "run small.toml --set scheme=p2p --set warmup=4s --set duration=3s --record deliveries --out out",
    );
    let row = &assert_agrees_with_simulator(&cluster.sandbox, "out")[0];
    // Left alone, the measuring node's clock would be 20 to 35 ms ahead in the window, and add that to all delays.
    // A busy machine adds to some of them, so the shortest tells.
    cluster.sandbox.exits(0, "export out --deliveries -o deliveries.csv");
    let mut deliveries = cluster.sandbox.table("deliveries.csv");
    deliveries.retain(|it| it["receiver"] == "1");
    assert_eq!(deliveries.len() as f64, number(row, "measuring_samples"));
    let added = deliveries.iter().map(|it| number(it, "delay_ms")).fold(f64::INFINITY, f64::min) - 20.0;
    let stated = number(row, "clock_error_ms");
    let allowed = -stated - 0.01..stated + number(row, "timer_lag_p99_ms") + 10.0;
    assert!(allowed.contains(&added) && stated > 0.0, "{added} ms were added in {row:?}");
}

#[test]
fn clocks_that_are_hours_apart_are_corrected_within_the_stated_bound() {
    let Some(cluster) = TestCluster::in_namespaces() else { return };
    cluster.exits(0, "run small.toml --set peers=40 --out out");
    let bound = number(&assert_agrees_with_simulator(&cluster.sandbox, "out")[0], "clock_error_ms");
    assert!(0.0 < bound && bound < 60_000.0, "the bound of {bound} ms is not far below the hours");
}

#[test]
fn a_path_that_a_firewall_blocks_one_way_is_named_with_its_cure() {
    let Some(cluster) = TestCluster::in_namespaces() else { return };
    // Almost half of the ports that the system hands out are open, so one probe alone would often pass.
    let rules = "table ip wall { chain in { type filter hook input priority 0; \
        udp dport 40000-53999 accept; ip saddr 192.0.2.2 ip protocol udp drop; }; }";
    cluster.on_host("server", &format!("nft '{rules}'"));
    for _ in 0..3 {
        let diagnosis = cluster.exits(1, "doctor").stdout;
        assert!(
            diagnosis.contains("UDP from blade2 to server (192.0.2.7:") && diagnosis.contains("`ports`"),
            "{diagnosis}"
        );
        assert_eq!(diagnosis.matches("fault:").count(), 1, "{diagnosis}");
    }
    cluster.configure("server", "ports = '40000-40099'");
    cluster.exits(0, "doctor");
}

#[test]
fn a_host_that_is_reached_on_loopback_gets_the_address_that_others_reach() {
    let Some(cluster) = TestCluster::in_namespaces() else { return };
    cluster.edit("blade1.conf", "ListenAddress 192.0.2.1:", "ListenAddress 127.0.0.1:");
    cluster.edit("ssh_config", "HostName 192.0.2.1\n", "HostName 127.0.0.1\n");
    cluster.restart_sshd("blade1");
    let diagnosis = finish(cluster.peerbench("doctor").env("ON", "blade1"));
    assert!(diagnosis.code == 0 && diagnosis.stdout.contains("UDP on 192.0.2.1,"), "{diagnosis:?}");
}

#[test]
fn hosts_that_are_reached_by_link_local_addresses_use_them() {
    let Some(cluster) = TestCluster::in_namespaces() else { return };
    let options = cluster.sandbox.read("hosts/cluster.toml").split("[[hosts]]").next().unwrap().to_owned();
    cluster
        .sandbox
        .write("hosts/cluster.toml", options + "[[hosts]]\nname = 'blade1'\n[[hosts]]\nname = 'blade2'");
    cluster.on_host("bridge", "ip address add fe80::100/64 dev lan nodad");
    for (host, number) in [("blade1", 1), ("blade2", 2)] {
        cluster.on_host(host, &format!("ip address add fe80::{number}/64 dev eth0 nodad"));
        cluster.edit(&format!("{host}.conf"), &format!("192.0.2.{number}:"), "[::]:");
        cluster.edit(
            "ssh_config",
            &format!("HostName 192.0.2.{number}\n"),
            &format!("HostName fe80::{number}%%lan\n"),
        );
        cluster.restart_sshd(host);
    }
    assert!(cluster.exits(0, "doctor").stdout.contains("UDP on fe80::2,"));
    cluster.exits(0, "run small.toml --out out");
    assert_agrees_with_simulator(&cluster.sandbox, "out");
}

#[test]
fn a_host_behind_forwarded_ports_works_with_address_and_bind() {
    let Some(cluster) = TestCluster::in_namespaces() else { return };
    cluster.on_host("home", "ip address add 198.51.100.8/32 dev lo");
    let rules = "table ip router { \
        chain in { type nat hook prerouting priority -100; udp dport 40000-40009 dnat to 198.51.100.8; }; \
        chain out { type nat hook postrouting priority 100; oif eth0 ip saddr 198.51.100.8 snat to 192.0.2.8; }; }";
    cluster.on_host("home", &format!("nft '{rules}'"));
    cluster.configure("home", "ports = '40000-40009'");
    assert!(
        cluster
            .exits(1, "doctor")
            .stdout
            .contains("set `address` to the outer address and `bind` to its own")
    );
    cluster.configure("home", "address = '192.0.2.8'\nbind = '198.51.100.8'");
    cluster.exits(0, "run small.toml --out out");
    assert_agrees_with_simulator(&cluster.sandbox, "out");
}

/// Starts two runs, the first of them long enough to be disturbed.
fn start_sweep(cluster: &TestCluster) -> Background {
    let sweep = Background::start(&cluster.sandbox, cluster.peerbench(SWEEP));
    sweep.await_start(13);
    sweep
}

const SWEEP: &str = "run small.toml --out out --set 'sweep.duration=[\"3s\", \"500ms\"]'";

#[track_caller]
fn assert_first_run_fails(cluster: &TestCluster, host: &str) {
    wait_until("the run is stored", || cluster.sandbox.path("out/runs.csv").exists());
    let row = &cluster.sandbox.table("out/runs.csv")[0];
    assert!(row["status"] == "failed" && row["note"].contains(&format!("host {host}:")), "{row:?}");
}

#[track_caller]
fn assert_resume_finishes(cluster: &TestCluster) {
    cluster.exits(0, &format!("{SWEEP} --resume"));
    let rows = cluster.sandbox.table("out/runs.csv");
    assert_eq!(rows.iter().map(|row| &row["missed"]).collect::<Vec<_>>(), ["0", "0"]);
}

fn a_lost_host_fails_one_run_and_is_reconnected(lose_blade1: fn(&TestCluster, &Background)) {
    let Some(cluster) = TestCluster::on_loopback(1) else { return };
    let mut sweep = start_sweep(&cluster);
    lose_blade1(&cluster, &sweep);
    assert_first_run_fails(&cluster, "blade1");
    sweep.assert_exits(Some(1));
    assert_eq!(cluster.sandbox.table("out/runs.csv")[1]["missed"], "0");
    assert_none_left(&cluster.sandbox);
    assert_resume_finishes(&cluster);
}

#[test]
fn a_killed_ssh_client_fails_one_run() {
    a_lost_host_fails_one_run_and_is_reconnected(|_, sweep| {
        kill(sweep.process("blade1"), Signal::SIGKILL).unwrap()
    });
}

#[test]
fn a_frozen_ssh_client_fails_one_run() {
    a_lost_host_fails_one_run_and_is_reconnected(|_, sweep| {
        kill(sweep.process("blade1"), Signal::SIGSTOP).unwrap()
    });
}

#[test]
fn a_killed_agent_fails_one_run() {
    a_lost_host_fails_one_run_and_is_reconnected(|cluster, _| {
        kill(processes(&cluster.sandbox.path("hosts/blade1"), "__agent")[0], Signal::SIGKILL).unwrap();
    });
}

#[test]
fn a_killed_orchestrator_leaves_nothing_on_any_host() {
    let Some(cluster) = TestCluster::on_loopback(1) else { return };
    let mut sweep = start_sweep(&cluster);
    sweep.signal(Signal::SIGKILL);
    sweep.assert_exits(None);
    assert_none_left(&cluster.sandbox);
    assert_resume_finishes(&cluster);
}

#[test]
fn a_host_that_is_cut_off_ends_its_own_processes_and_the_sweep_gives_up() {
    let Some(cluster) = TestCluster::in_namespaces() else { return };
    let mut sweep = start_sweep(&cluster);
    cluster.on_host("bridge", "ip link set blade3 down");
    assert_first_run_fails(&cluster, "blade3");
    wait_until("blade3 is clear", || {
        ["__agent", "__worker"]
            .iter()
            .all(|job| processes(&cluster.sandbox.path("hosts/blade3"), job).is_empty())
    });
    sweep.assert_exits(Some(1));
    assert!(cluster.sandbox.table("out/runs.csv")[1]["note"].contains("host blade3: could not log in"));
    assert_none_left(&cluster.sandbox);
    cluster.on_host("bridge", "ip link set blade3 up");
    assert_resume_finishes(&cluster);
}

#[test]
fn a_udp_path_that_is_cut_in_a_run_is_not_blamed_on_the_scheme() {
    let Some(cluster) = TestCluster::in_namespaces() else { return };
    let mut sweep = Background::start(
        &cluster.sandbox,
        cluster.peerbench("run small.toml --out out --set duration=3s --set drain=1s"),
    );
    sweep.await_start(13);
    let rules = "table ip wall { chain in { type filter hook input priority 0; ip protocol udp drop; }; }";
    cluster.on_host("home", &format!("nft '{rules}'"));
    sweep.assert_exits(Some(1));
    assert!(cluster.sandbox.table("out/runs.csv")[0]["note"].contains("UDP from blade1 to home"));
}

#[test]
fn datagrams_that_the_real_network_loses_are_counted_exactly() {
    let Some(cluster) = TestCluster::in_namespaces() else { return };
    // The probes are larger, and pass.
    let rules = "table ip wall { chain in { type filter hook input priority 0; \
        udp length < 500 numgen inc mod 100000 < 7 drop; }; }";
    cluster.on_host("home", &format!("nft '{rules}'"));
    let warnings = cluster.exits(0, "run small.toml --set scheme=p2p --set drain=1s --out out").stderr;
    assert!(warnings.contains("lost 7 datagrams"), "{warnings}");
}

#[test]
fn resuming_allows_other_hosts_but_no_other_kind_of_network() {
    let Some(cluster) = TestCluster::on_loopback(2) else { return };
    let resume = "run small.toml --set warmup=0s --set drain=0s --out out --resume";
    cluster.exits(0, resume);
    assert!(cluster.sandbox.exits(2, resume).stderr.contains("it was run with --cluster hosts/cluster.toml"));
    cluster.edit("cluster.toml", "[[hosts]]\nname = \"blade2\"\nroles = [\"peers\"]", "");
    cluster.exits(0, resume);
    let manifest = cluster.sandbox.read("out/manifest.json");
    assert_eq!(["blade1", "blade2"].map(|host| manifest.matches(host).count()), [1, 1], "{manifest}");
    cluster.edit("cluster.toml", "emulate_delay = true", "emulate_delay = false");
    assert!(cluster.exits(2, resume).stderr.contains("it was run with emulate_delay = true"));
}

#[test]
fn a_users_own_scheme_reaches_every_host() {
    let Some(cluster) = TestCluster::on_loopback(1) else { return };
    let zones = Path::new(env!("CARGO_BIN_EXE_peerbench")).with_file_name("examples").join("zones");
    let arguments = "run small.toml --set scheme=zones --set network.uplink=1Mbit/s --set warmup=3s --cluster hosts/cluster.toml --out out";
    let outcome = finish(&mut cluster.sandbox.command_of(&zones, arguments));
    assert_eq!(outcome.code, 0, "{outcome:?}");
    assert_eq!(cluster.sandbox.table("out/runs.csv")[0]["missed"], "0");
}
