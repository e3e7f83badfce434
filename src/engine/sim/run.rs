//! One simulated run, on one thread or several.

use super::log::Log;
use super::partition::Partition;
use super::pipeline::{OnProgress, Pipeline};
use super::shard::{Remains, Shard};
use crate::engine::Stopped;
use crate::engine::run_setup::RunSetup;
use crate::engine::station::{NodeFailure, Station};
use crate::experiment::Scenario;
use crate::ids::NodeId;
use crate::measure::{OnPairs, RunOutput};
use crate::os::OneCore;
use crate::protocol::Following;
use crate::registry::{NodeFactory, SchemeSpec};

/// Besides the shards' own, one thread can plan and one can judge. A smaller world has too little for them to do.
const MOST_HELPERS: usize = 2;
const FEWEST_PEERS_FOR_HELPERS: u32 = 100;

#[derive(Clone, Copy)]
pub(crate) struct Options<'f> {
    pub threads: usize,
    /// A run fails with more datagrams queued or in flight on one thread. Messages that multiply get there quickly.
    pub most_under_way: usize,
    pub on_progress: OnProgress<'f>,
    pub on_pairs: Option<OnPairs<'f>>,
    pub following: Following,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            threads: 1,
            most_under_way: 50_000_000,
            on_progress: &|_| true,
            on_pairs: None,
            following: Following::Nothing,
        }
    }
}

/// Simulates one repeat of one point.
pub(crate) fn simulate(
    scenario: &Scenario,
    repeat: u32,
    mut options: Options<'_>,
) -> Result<RunOutput, Stopped> {
    let scheme = scenario.subject.scheme().expect("a real server is refused before the simulator starts");
    let setup = RunSetup::new(scenario, repeat);
    let is_program = matches!(scheme.spec(), SchemeSpec::Program(_));
    // Beside a program's own time that costs next to nothing, and `explain` then need not start it again.
    if is_program && options.following == Following::Nothing {
        options.following = Following::Misses;
    }
    let run = Run::new(&setup, options);
    let shards = run.pipeline.partition.shards;
    let wants_helpers = !is_program && setup.workload.constants.peers >= FEWEST_PEERS_FOR_HELPERS;
    let drive = |number| {
        // A program and its shard take turns, and waking another core for each turn can take a third of the time.
        let _core = is_program.then(OneCore::take);
        let factory = scheme.clone().start(&setup.workload.constants);
        let factory = factory.map_err(|reason| NodeFailure::at_start(NodeId::SERVER, &reason));
        let shard =
            factory.as_ref().map_err(NodeFailure::clone).and_then(|factory| run.shard(number, &**factory));
        let mut shard = shard.inspect_err(|_| run.pipeline.abandon())?;
        run.pipeline.work(Some(&mut shard))?;
        run.pipeline.close(shard)
    };
    run.pipeline.open();
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let _unwinding = run.pipeline.abandon_on_panic();
        for _ in 0..if wants_helpers { (options.threads - shards).min(MOST_HELPERS) } else { 0 } {
            scope.spawn(|| run.pipeline.work(None));
        }
        let others: Vec<_> = (1..shards).map(|number| scope.spawn(move || drive(number))).collect();
        let join = |thread: std::thread::ScopedJoinHandle<'_, _>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        [drive(0)].into_iter().chain(others.into_iter().map(join)).collect()
    });
    run.finish(outcomes)
        .map_err(|failure| Stopped::Failed(setup.blame(&failure)))?
        .ok_or(Stopped::Interrupted)
}

/// Simulates a test's own nodes, on this thread.
#[cfg(test)]
pub(crate) fn simulate_nodes(
    setup: &RunSetup<'_>,
    factory: &dyn NodeFactory,
) -> Result<RunOutput, NodeFailure> {
    let run = Run::new(setup, Options::default());
    let mut shard = run.shard(0, factory)?;
    run.pipeline.open();
    run.pipeline.work(Some(&mut shard))?;
    let remains = run.pipeline.close(shard);
    Ok(run.finish(vec![remains])?.expect("nothing abandons it"))
}

struct Run<'w> {
    setup: &'w RunSetup<'w>,
    pipeline: Pipeline<'w>,
    /// By node.
    is_pictured: Vec<bool>,
    most_under_way: usize,
    following: Following,
}

impl<'w> Run<'w> {
    fn new(setup: &'w RunSetup<'w>, options: Options<'w>) -> Self {
        let RunSetup { workload, network, .. } = setup;
        let partition = Partition::new(network.shortest_delay(), workload.constants.peers, options.threads);
        let referee = setup.referee().recording(options.on_pairs).following(options.following);
        Self {
            setup,
            is_pictured: (0..workload.nodes())
                .map(|index| referee.wants_shapes_of(NodeId::from_index(index)))
                .collect(),
            pipeline: Pipeline::new(workload, referee, partition, options.on_progress),
            most_under_way: options.most_under_way,
            following: options.following,
        }
    }

    fn nodes(&self) -> impl Iterator<Item = NodeId> + Clone + use<> {
        (0..self.setup.workload.nodes()).map(NodeId::from_index)
    }

    fn shard(&self, number: usize, factory: &dyn NodeFactory) -> Result<Shard, NodeFailure> {
        let Self { setup, pipeline: Pipeline { partition, .. }, .. } = self;
        let own = self.nodes().filter(|node| partition.locate(*node).0 == number);
        let mut stations = Vec::with_capacity(own.clone().count());
        for node in own {
            let spec = setup.station(node, self.is_pictured[node.index()]);
            stations.push(Station::new(factory, spec, &setup.network.topology)?);
        }
        Ok(Shard::new(number, stations, *partition, self.most_under_way, self.following))
    }

    /// From each shard's outcome. `None` if the run was abandoned.
    fn finish(
        self,
        outcomes: Vec<Result<Option<Remains>, NodeFailure>>,
    ) -> Result<Option<RunOutput>, NodeFailure> {
        // The one that a single thread would have met first.
        if let Some(failure) =
            outcomes.iter().filter_map(|it| it.as_ref().err()).min_by_key(|failure| failure.node)
        {
            return Err(failure.clone());
        }
        let Some(remains) = outcomes.into_iter().flatten().collect::<Option<Vec<Remains>>>() else {
            return Ok(None);
        };
        let (mut meters, mut logs): (Vec<_>, Vec<_>) =
            remains.into_iter().map(|it| (it.meters.into_iter(), it.log)).unzip();
        let partition = self.pipeline.partition;
        let meters: Vec<_> =
            self.nodes().filter_map(|node| meters[partition.locate(node).0].next()).collect();
        let mut judge = self.pipeline.into_judge();
        Log::merge_into(&mut judge.referee, judge.reached, false, &mut Vec::new(), &mut logs);
        Ok(Some(judge.referee.finish(&meters)?))
    }
}
