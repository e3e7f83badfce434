//! Wraps any node, so that an engine sees only bytes in, bytes out and the next deadline.

use std::cell::RefCell;

use super::action::Action;
use super::keepalive::Keepalives;
use super::observation::{Loss, Observation};
use super::port::{Arrival, CallError, Closing, Endpoint, Port};
use super::reliable::Channel;
use super::scheme::{Context, Node, Scheme};
use super::services::Services;
use super::setup::Setup;
use super::timers::Timers;
use super::view::{Shape, View};
use super::wire::{self, Datagram, Encoder, Head, Scratch};
use crate::ids::NodeId;
use crate::random::{Purpose, Seed};
use crate::units::{Span, Time};

/// A node that is woken more often than this within a millisecond will never let time pass.
const MAX_TIMERS_PER_MILLISECOND: u32 = 100_000;

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

#[repr(C, align(64))]
pub(crate) struct NodeRuntime<S: Scheme> {
    node: Box<dyn Node<S>>,
    services: Services<S::Timer>,
    /// The length of the keep-alive period and this peer's phase in it, until it joins.
    keepalive: Option<(Span, Span)>,
    /// When the current millisecond's count of timers began, and that count.
    recent_timers: (Time, u32),
}

impl<S: Scheme> NodeRuntime<S> {
    pub fn of(scheme: &S, setup: &Setup, seed: Seed) -> Self {
        Self::new(
            if setup.id == NodeId::SERVER { scheme.server(setup) } else { scheme.peer(setup) },
            setup,
            seed,
        )
    }

    pub fn new(node: Box<dyn Node<S>>, setup: &Setup, seed: Seed) -> Self {
        let (id, at_server) = (setup.id, setup.id == NodeId::SERVER);
        let phase = |period| seed.stream(Purpose::Keepalive, id.index()).span_below(period);
        Self {
            node,
            services: Services {
                id,
                rng: seed.stream(Purpose::Scheme, id.index()),
                encoder: Encoder::new(&setup.constants, at_server),
                timers: Timers::new(),
                channel: None,
                keepalives: None,
                fault: None,
                deadline: Time::NEVER,
            },
            keepalive: setup.constants.keepalive.map(|period| (period, phase(period))),
            recent_timers: (Time::START, 0),
        }
    }

    #[inline]
    fn call(
        &mut self,
        now: Time,
        port: &mut dyn Port,
        work: impl FnOnce(&mut dyn Node<S>, &mut Context<'_, S>) -> Result<(), CallError>,
    ) -> Result<Time, CallError> {
        SCRATCH.with_borrow_mut(|scratch| {
            work(&mut *self.node, &mut Context { now, services: &mut self.services, scratch, port })
        })?;
        match self.services.fault.take() {
            Some(fault) => Err(CallError::BrokenRule(fault.into())),
            None => Ok(self.services.deadline),
        }
    }
}

#[inline]
fn hand_over<S: Scheme>(
    node: &mut dyn Node<S>,
    cx: &mut Context<'_, S>,
    arrival: Arrival<'_>,
    message: &[u8],
) -> Result<(), CallError> {
    let Arrival { from, lateness, was_relayed, .. } = arrival;
    match wire::decode(message, (from, lateness, was_relayed), &mut cx.scratch.undelivered) {
        Ok(message) => node.on_message(cx, from, message),
        Err(_) => return Err(CallError::Malformed),
    }
    while let Some((event, hops)) = cx.scratch.undelivered.pop() {
        cx.port.observe(Observation::Held { event, from, hops });
    }
    Ok(())
}

impl<S: Scheme> Endpoint for NodeRuntime<S> {
    fn act(&mut self, now: Time, action: Action, port: &mut dyn Port) -> Result<Time, CallError> {
        if let (Action::Join(_), Some((period, phase))) = (&action, self.keepalive) {
            self.services.keepalives = Some(Box::new(Keepalives::new(period, now + phase)));
            self.services.update_deadline();
        }
        if matches!(action, Action::Start) && now > Time::START {
            self.services.channel = Some(Box::new(Channel::starting_at(now)));
        }
        self.call(now, port, |node, cx| {
            node.on_action(cx, action);
            Ok(())
        })
    }

    fn receive(&mut self, now: Time, arrival: Arrival<'_>, port: &mut dyn Port) -> Result<Time, CallError> {
        let Arrival { from, frame, .. } = arrival;
        self.call(now, port, |node, cx| {
            match frame {
                [] => return Ok(()),
                [Head::UNRELIABLE, message @ ..] => return hand_over(node, cx, arrival, message),
                _ => {}
            }
            match postcard::take_from_bytes(frame).map_err(|_| CallError::Malformed)? {
                (Head::Unreliable | Head::Nat(_), _) => Err(CallError::Malformed),
                (Head::Ack { sequence }, _) => {
                    cx.services.channel.as_mut().ok_or(CallError::Malformed)?.on_ack(now, from, sequence);
                    cx.services.update_deadline();
                    Ok(())
                }
                (Head::Fragment(head), bytes) => {
                    let mut transmit = |datagram: Datagram<'_>| cx.port.transmit(datagram);
                    let messages = cx.services.channel.get_or_insert_default().on_fragment(
                        from,
                        head,
                        bytes,
                        &mut transmit,
                    );
                    messages.iter().try_for_each(|message| hand_over(node, cx, arrival, message))
                }
            }
        })
    }

    fn wake(&mut self, now: Time, port: &mut dyn Port) -> Result<Time, CallError> {
        if now - self.recent_timers.0 >= Span::from_millis(1) {
            self.recent_timers = (now, 0);
        }
        let mut fired = self.recent_timers.1;
        let deadline = self.call(now, port, |node, cx| {
            while let Some(keepalives) = cx.services.keepalives.as_mut().filter(|it| it.deadline() <= now) {
                keepalives.send_group(|to| _ = cx.port.transmit(Datagram::bare(to, &[])));
            }
            while let Some(channel) = cx.services.channel.as_mut().filter(|it| it.deadline() <= now) {
                if let Some((to, lost)) = channel.retry(&mut |datagram: Datagram<'_>| cx.port.transmit(datagram)) {
                    for event in lost {
                        cx.port.observe(Observation::Lost { event, to, loss: Loss::GivenUp });
                    }
                    node.on_unreachable(cx, to);
                }
            }
            while cx.services.fault.is_none() && let Some(timer) = cx.services.timers.pop_due(now) {
                fired += 1;
                if fired > MAX_TIMERS_PER_MILLISECOND {
                    let fault = format!("set over {MAX_TIMERS_PER_MILLISECOND} timers for one millisecond, so time cannot pass");
                    return Err(CallError::BrokenRule(fault));
                }
                node.on_timer(cx, timer);
            }
            cx.services.update_deadline();
            Ok(())
        });
        self.recent_timers.1 = fired;
        deadline
    }

    fn deadline(&self) -> Time {
        self.services.deadline
    }

    fn is_handing_over(&self) -> bool {
        self.node.is_handing_over()
    }

    fn observe(&self) -> Option<View> {
        self.node.observe()
    }

    fn shapes(&self) -> Vec<Shape> {
        self.node.shapes()
    }

    fn close(&self) -> Closing {
        let Services { channel, keepalives, .. } = &self.services;
        Closing {
            unacknowledged: channel.iter().flat_map(|channel| channel.unacknowledged()).collect(),
            sent_to_peers: keepalives.as_ref().map_or(0, |it| it.sent_to_peers),
            sent_without_link: keepalives.as_ref().map_or(0, |it| it.sent_without_link),
        }
    }
}
