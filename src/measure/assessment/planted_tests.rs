//! Random worlds, with faults planted in a relay server and with none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Fact, Status};
use crate::measure::Flaw;
use crate::random::Seed;
use crate::registry::Registry;
use crate::testing::{column, notes, pick, scenario_with, simulate, try_simulate};
use crate::{Action, Circle, Context, Node, NodeId, Scheme, Setup, Span, Time, Update};

#[test]
fn no_healthy_world_is_lossy_but_where_vsm_routes_through_a_broken_overlay() {
    let mut lossy_vsms = 0;
    for seed in 0..250 {
        let rng = &mut Seed::of_run(seed, 7).rng();
        let (scheme, peers) =
            (["aop", "p2p", "server", "tick", "vsm"][seed as usize % 5], pick(rng, &[3, 8, 20]));
        let (loss, crashes) = (pick(rng, &[0, 1, 5, 15, 30]), pick(rng, &[0, 50, 100]));
        let session = pick(rng, &["off", "10s", "60s"]);
        let text = format!(
            "scheme = '{scheme}'\nseed = {seed}\npeers = {peers}\nduration = '6s'\nworld.peers_per_km2 = {}
            churn = {{ mean_session = '{session}', crash_pct = {crashes} }}
            movement = {{ model = '{}', speed = {} }}
            positions = {{ share = {}, rate = {} }}\nevents.reliable_pct = {}
            [network]\nuplink = '5Mbit/s'\nloss_pct = {loss}\nloss_burst = '{}'\nnat = '{}'\ndelay = '{}ms'\njitter = '{}ms'",
            pick(rng, &[16, 60, 200]),
            pick(rng, &["static", "waypoint"]),
            pick(rng, &[2, 5, 15]),
            pick(rng, &[true, false]),
            pick(rng, &[2, 4, 15]),
            pick(rng, &[0, 0, 30]),
            pick(rng, &["off", "off", "100ms", "1s", "3s"]),
            pick(rng, &["none", "cone", "symmetric"]),
            pick(rng, &[5, 20, 80, 200]),
            pick(rng, &[0, 4]),
        );
        let measured = simulate(&text);
        let is_fragile = scheme == "vsm" && (loss > 0 || session != "off" && crashes > 0);
        match measured.status() {
            Status::Ok => {}
            Status::NoData => assert_eq!(column(&measured, "delivered"), 0.0),
            Status::Lossy if is_fragile => lossy_vsms += 1,
            status => panic!("{status}: {:?}\n{text}", notes(&measured)),
        }
    }
    assert!(lossy_vsms <= 12, "{lossy_vsms} of 50");
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Fault {
    #[default]
    None,
    Drops,
    Blinds,
    Mutes,
    Refuses,
    Dies,
    /// Its processor is taken for the whole spell.
    Stalls,
    /// It keeps all back until the spell's end.
    Holds,
    Surges,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Relay {
    fault: Fault,
}

/// When the faults that pass last.
const SPELL: [Span; 2] = [Span::from_secs(6), Span::from_secs(9)];

#[derive(Serialize, Deserialize)]
enum Message {
    Interest(Circle),
    Update(Update),
}

struct RelayNode {
    fault: Fault,
    setup: Setup,
    interests: BTreeMap<NodeId, Circle>,
    held: Vec<Update>,
}

impl Scheme for Relay {
    const NAME: &'static str = "relay";
    type Message = Message;
    type Timer = ();

    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        Box::new(RelayNode {
            fault: self.fault,
            setup: setup.clone(),
            interests: BTreeMap::new(),
            held: Vec::new(),
        })
    }

    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        self.peer(setup)
    }
}

impl RelayNode {
    fn pass_on(&self, cx: &mut Context<'_, Relay>, update: Update) {
        for (&peer, interest) in &self.interests {
            let is_left_out = match self.fault {
                Fault::Drops => cx.rng().chance_pct(5.0),
                Fault::Blinds => peer == NodeId::MEASURING,
                Fault::Mutes => update.source() == NodeId::MEASURING,
                Fault::Refuses => peer.index() % 3 == 0,
                Fault::Dies => cx.now() > Time::START + SPELL[1],
                _ => false,
            };
            if peer != update.source() && interest.intersects(update.effect()) && !is_left_out {
                cx.send(peer, &Message::Update(update));
            }
        }
    }
}

impl Node<Relay> for RelayNode {
    fn on_action(&mut self, cx: &mut Context<'_, Relay>, action: Action) {
        match action {
            Action::Start if self.fault == Fault::Stalls => cx.set_timer(SPELL[0], ()),
            Action::Start => cx.set_timer(SPELL[1], ()),
            Action::Join(report) | Action::Move(report) => {
                cx.send(
                    NodeId::SERVER,
                    &Message::Interest(Circle::new(report.position(), self.setup.aoi_radius)),
                );
            }
            Action::Publish(update) => cx.send(NodeId::SERVER, &Message::Update(update)),
            _ => {}
        }
    }

    fn on_message(&mut self, cx: &mut Context<'_, Relay>, from: NodeId, message: Message) {
        let is_in_spell = (SPELL[0]..SPELL[1]).contains(&cx.now().since_start());
        match message {
            Message::Interest(interest) => drop(self.interests.insert(from, interest)),
            Message::Update(update) if cx.id() != NodeId::SERVER => cx.deliver(update),
            Message::Update(update) if self.fault == Fault::Holds && is_in_spell => self.held.push(update),
            Message::Update(update) => {
                if self.fault == Fault::Surges && is_in_spell {
                    cx.charge(self.setup.constants.event_period * 2 / self.setup.constants.peers.into());
                }
                self.pass_on(cx, update);
            }
        }
    }

    fn on_timer(&mut self, cx: &mut Context<'_, Relay>, (): ()) {
        if self.fault == Fault::Stalls {
            cx.charge(SPELL[1] - SPELL[0]);
        }
        for update in std::mem::take(&mut self.held) {
            self.pass_on(cx, update);
        }
    }
}

fn relay(fault: Fault, settings: &str) -> crate::measure::Measurements {
    let text = format!("scheme = 'relay'\nschemes.relay.fault = '{fault:?}'\n{settings}");
    try_simulate(&scenario_with(&Registry::default().with::<Relay>(), &text)).unwrap()
}

#[test]
fn each_planted_fault_gets_its_status_in_any_world() {
    let faults = [
        (Fault::None, Status::Ok),
        (Fault::Drops, Status::Lossy),
        (Fault::Blinds, Status::Lossy),
        (Fault::Refuses, Status::Lossy),
        (Fault::Dies, Status::Lossy),
        (Fault::Stalls, Status::SaturatedServer),
        (Fault::Holds, Status::SaturatedServer),
        (Fault::Surges, Status::SaturatedServer),
    ];
    for seed in 0..120 {
        let (rng, (fault, status)) = (&mut Seed::of_run(seed, 9).rng(), faults[seed as usize % faults.len()]);
        let world = format!(
            "seed = {seed}\npeers = {}\nworld.size = 500\nduration = '{}s'\nchurn.mean_session = '{}'
            network = {{ loss_pct = {}, loss_burst = '{}', delay = '{}ms', queue_limit = '{}' }}",
            pick(rng, &[12, 30]),
            pick(rng, &[10, 25]),
            pick(rng, &["off", "60s"]),
            pick(rng, &[0, 2, 5]),
            if fault == Fault::Holds { "off" } else { pick(rng, &["off", "100ms", "1s"]) },
            pick(rng, &[5, 40]),
            pick(rng, &["500ms", "60s"]),
        );
        let measured = relay(fault, &world);
        assert_eq!(measured.status(), status, "{fault:?}: {:?}\n{world}", notes(&measured));
    }
}

#[test]
fn what_a_server_drops_at_random_was_never_sent_and_has_nothing_in_common() {
    for seed in 0..40 {
        let movement = ["static", "waypoint"][seed % 2];
        let world =
            format!("seed = {seed}\npeers = {}\nworld.size = 700\nmovement.model = '{movement}'", 10 + seed);
        let measured = relay(Fault::Drops, &format!("{world}\nmovement.speed = 0.1"));
        assert!(measured.deliveries.missed() > 0 && measured.clues().is_empty(), "{:?}", measured.evidence);
        assert_eq!(
            measured.causes().holders,
            [(crate::measure::Holder::Server, measured.deliveries.missed())].into()
        );
    }
}

#[test]
fn a_passing_overload_is_told_from_when_to_when() {
    let measured = relay(Fault::Surges, "peers = 20\nworld.size = 500\nduration = '30s'");
    let Some(Fact::Overload(overload)) = measured.assess().cause().cloned() else {
        panic!("{:?}", notes(&measured))
    };
    // Twice the work for 3 s leaves 3 s of it, which an idle server takes as long to do.
    let backlog = overload.passing().unwrap();
    let seconds =
        [backlog.from, backlog.longest_at, backlog.until].map(|it| it.since_start().as_secs_f64().round());
    assert_eq!((seconds, backlog.longest.as_secs_f64().round()), ([6.0, 9.0, 12.0], 3.0));
}

#[test]
fn one_blind_peer_among_many_is_named() {
    let measured = relay(Fault::Blinds, "peers = 200\nworld.size = 1500\nduration = '3s'");
    assert!(column(&measured, "missed_pct") < 1.0 && measured.status() == Status::Lossy);
    assert_eq!(notes(&measured), ["peer 1 got none of its deliveries"]);
    assert_eq!(measured.unexplained.blind.unwrap().flaw, Flaw::Missed);
}

#[test]
fn one_peer_whose_events_reach_no_one_is_named() {
    let measured = relay(Fault::Mutes, "peers = 200\nworld.size = 1500\nduration = '3s'");
    assert!(column(&measured, "missed_pct") < 1.0 && measured.status() == Status::Lossy);
    assert_eq!(notes(&measured), ["peer 1 reached none of its events' recipients"]);
}

#[test]
fn a_blind_peer_is_named_beside_the_loss_that_it_makes() {
    let measured = relay(Fault::Blinds, "peers = 20\nworld.size = 500\nduration = '3s'");
    let notes = notes(&measured);
    assert!(notes[0].starts_with("it lost") && notes[1] == "peer 1 got none of its deliveries", "{notes:?}");
}

#[test]
fn what_a_reliable_channel_gives_up_or_holds_behind_a_loss_is_the_networks() {
    let measured = simulate(
        "peers = 60\nworld.size = 2000\ndrain = '30s'\nevents.reliable_pct = 100
        network = { uplink = '5Mbit/s', loss_pct = 5, loss_burst = '500ms' }",
    );
    assert!(measured.deliveries.missed() > 0);
    assert_eq!(
        (measured.status(), measured.unexplained.missed.all),
        (Status::Ok, 0),
        "{:?}",
        notes(&measured)
    );
}
