//! A running program as a scheme. Each call on one of its nodes is a line, and each effect a call on the context.

use std::sync::{Arc, Mutex, MutexGuard};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::lines::{Complaint, Effect, Request, UpdateLine, microseconds};
use super::process::Process;
use super::settings::Program;
use crate::ids::NodeId;
use crate::os::ProcessTree;
use crate::protocol::{Action, Constants, Context, Node, Scheme, Setup, Update};
use crate::units::{Span, Time};

/// A node can use an update for at least this long, after which it would be a miss anyway.
const UPDATE_LIFE: Span = Span::from_secs(180);

/// No experiment names it, so it is never made from parameters, and always has its process.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Running {
    #[serde(skip)]
    process: Option<Arc<Mutex<Process>>>,
}

impl Program {
    pub fn launch(&self, constants: &Constants) -> Result<Running, String> {
        let mut process = Process::spawn(self)?;
        if !process.ask(&Request::init(&self.settings.params, constants))?.is_empty() {
            let cure = "`init` is for no node, so answer it with [], and wait for `start` or `join`";
            return Err(process.give_up(&Complaint { what: "answered `init` with effects".into(), cure }));
        }
        Ok(Running { process: Some(Arc::new(Mutex::new(process))) })
    }
}

impl Running {
    fn process(&self) -> MutexGuard<'_, Process> {
        self.process.as_ref().expect("it was launched").lock().expect("one thread calls it")
    }

    pub fn tree(&self) -> ProcessTree {
        self.process().tree()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Message {
    /// JSON.
    body: String,
    updates: Vec<Update>,
    #[serde(skip)]
    body_bytes: usize,
}

impl Scheme for Running {
    const NAME: &'static str = "program";
    type Message = Message;
    /// Counts a node's timers.
    type Timer = u64;

    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        Box::new(ProgramNode {
            program: self.clone(),
            setup: setup.clone(),
            updates: Default::default(),
            forget_at: Time::START + UPDATE_LIFE,
            tags: FxHashMap::default(),
            timers_set: 0,
        })
    }

    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        self.peer(setup)
    }

    fn wire_bytes(message: &Message) -> Option<usize> {
        Some(message.body_bytes)
    }
}

struct ProgramNode {
    program: Running,
    setup: Setup,
    /// Those that have reached it, by id: lately, and in the span before.
    updates: [FxHashMap<u64, Update>; 2],
    forget_at: Time,
    tags: FxHashMap<u64, Box<RawValue>>,
    timers_set: u64,
}

type Cx<'a> = Context<'a, Running>;

impl ProgramNode {
    fn receive(&mut self, now: Time, update: Update) -> UpdateLine {
        if now >= self.forget_at {
            self.updates = [FxHashMap::default(), std::mem::take(&mut self.updates[0])];
            self.forget_at = now + UPDATE_LIFE;
        }
        let line = UpdateLine::of(&update);
        self.updates[0].insert(line.id, update);
        line
    }

    fn update(&self, id: u64) -> Result<Update, String> {
        self.updates.iter().find_map(|known| known.get(&id).copied()).ok_or_else(|| {
            self.program.process().give_up(&Complaint {
                what: format!("used the update {id}, which never reached this node"),
                cure: "an update travels only in a send's \"updates\", not in its body, and nodes must share no state",
            })
        })
    }

    fn call(&mut self, cx: &mut Cx<'_>, request: &Request<'_>) {
        let mut process = self.program.process();
        process.stderr.call = Some((cx.now(), cx.id()));
        let effects = process.ask(request);
        if let Some(lines) = process.stderr.take() {
            cx.log(lines);
        }
        drop(process);
        if let Err(story) =
            effects.and_then(|all| all.into_iter().try_for_each(|effect| self.apply(cx, effect)))
        {
            cx.fail(&story);
        }
    }

    fn apply(&mut self, cx: &mut Cx<'_>, effect: Effect) -> Result<(), String> {
        match effect {
            Effect::Send { to, body, updates, reliable, bytes } => {
                let updates = updates.into_iter().map(|id| self.update(id)).collect::<Result<_, _>>()?;
                let message = Message { body: Box::<str>::from(body).into(), updates, body_bytes: bytes };
                if reliable {
                    for node in to {
                        cx.send_reliable(node, &message);
                    }
                } else {
                    cx.send_to_each(to, &message);
                }
            }
            Effect::Timer { after, tag } => {
                self.timers_set += 1;
                self.tags.insert(self.timers_set, tag);
                cx.set_timer(after, self.timers_set);
            }
            Effect::Deliver { id } => cx.deliver(self.update(id)?),
            Effect::Show(sighting) => cx.show_sighting(sighting),
            Effect::Hide { peer } => cx.hide(peer),
            Effect::Metric { name, value } => cx.metric(name, value),
            Effect::Links { peers } => cx.hold_only_links(peers),
            Effect::Charge { time } => cx.charge(time),
        }
        Ok(())
    }
}

impl Node<Running> for ProgramNode {
    fn on_action(&mut self, cx: &mut Cx<'_>, action: Action) {
        if let Action::Publish(update) = action {
            self.receive(cx.now(), update);
        }
        if let Some(request) = Request::of_action(&action, &self.setup, cx.now(), cx.rng()) {
            self.call(cx, &request);
        }
    }

    fn on_message(&mut self, cx: &mut Cx<'_>, from: NodeId, message: Message) {
        let Ok(body) = serde_json::from_str(&message.body) else { return };
        let updates = message.updates.iter().map(|update| self.receive(cx.now(), *update)).collect();
        self.call(cx, &Request::Message { node: cx.id(), now: microseconds(cx.now()), from, body, updates });
    }

    fn on_timer(&mut self, cx: &mut Cx<'_>, timer: u64) {
        let tag = self.tags.remove(&timer).unwrap_or_default();
        let (backlog, bytes_sent) = (cx.backlog().as_nanos() / 1000, cx.bytes_sent());
        self.call(
            cx,
            &Request::Timer { node: cx.id(), now: microseconds(cx.now()), tag: &tag, backlog, bytes_sent },
        );
    }

    fn on_unreachable(&mut self, cx: &mut Cx<'_>, peer: NodeId) {
        self.call(cx, &Request::Unreachable { node: cx.id(), now: microseconds(cx.now()), peer });
    }
}
