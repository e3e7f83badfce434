//! The relay workload on a bare binary heap: the least that a discrete-event simulator can do.
//!
//! Each peer sends 4 datagrams a second to the server, which forwards each to 4 peers. A hop is one event
//! that owns 62 bytes, and a link is a busy-until time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

const RATE: u64 = 4;
const PERIOD_NS: u64 = 1_000_000_000 / RATE;
const DELAY_NS: u64 = 15_000_000;
const FANOUT: u64 = 4;
const BYTES: usize = 62;
/// At 1 Gbit/s.
const SERIALISING_NS: u64 = BYTES as u64 * 8;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Tick { peer: u32, round: u32 },
    AtServer(Box<[u8; BYTES]>),
    AtPeer(Box<[u8; BYTES]>),
}

#[derive(Default)]
struct EventQueue {
    events: BinaryHeap<Reverse<(u64, u64, Event)>>,
    scheduled: u64,
}

impl EventQueue {
    fn schedule(&mut self, time_ns: u64, event: Event) {
        self.scheduled += 1;
        self.events.push(Reverse((time_ns, self.scheduled, event)));
    }

    fn transmit(&mut self, busy_until_ns: &mut u64, now_ns: u64, event: Event) {
        *busy_until_ns = now_ns.max(*busy_until_ns) + SERIALISING_NS;
        self.schedule(*busy_until_ns + DELAY_NS, event);
    }
}

/// SplitMix64, as in the ns-3 program.
fn target(id: u64, copy: u64, peers: u64) -> usize {
    let mut z = (id * FANOUT + copy + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((z ^ (z >> 31)) % peers) as usize
}

/// Returns the number of hops.
pub fn relay(peers: u64, seconds: u64) -> u64 {
    let (mut agenda, mut hops) = (EventQueue::default(), 0);
    let (mut uplinks, mut downlinks) = (vec![0; peers as usize], vec![0; peers as usize]);
    for peer in 0..peers {
        agenda.schedule(peer * PERIOD_NS / peers, Event::Tick { peer: peer as u32, round: 0 });
    }
    while let Some(Reverse((now_ns, _, event))) = agenda.events.pop() {
        match event {
            Event::Tick { peer, round } => {
                let mut datagram = Box::new([0; BYTES]);
                datagram[..8].copy_from_slice(&(u64::from(round) * peers + u64::from(peer)).to_le_bytes());
                agenda.transmit(&mut uplinks[peer as usize], now_ns, Event::AtServer(datagram));
                if u64::from(round) + 1 < seconds * RATE {
                    agenda.schedule(now_ns + PERIOD_NS, Event::Tick { peer, round: round + 1 });
                }
            }
            Event::AtServer(datagram) => {
                hops += 1;
                let id = u64::from_le_bytes(*datagram.first_chunk().expect("it has 62 bytes"));
                for copy in 0..FANOUT {
                    agenda.transmit(
                        &mut downlinks[target(id, copy, peers)],
                        now_ns,
                        Event::AtPeer(datagram.clone()),
                    );
                }
            }
            Event::AtPeer(datagram) => {
                std::hint::black_box(datagram);
                hops += 1;
            }
        }
    }
    hops
}
