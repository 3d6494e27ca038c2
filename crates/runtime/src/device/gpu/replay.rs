//! Which runs become graphs, and the cache of them.

use std::env;

use super::driver::Driver;
use super::graph::Graph;
use super::run::Run;
use super::stream::Stream;
use crate::Error;
use crate::device::recent::Recent;

/// Launching a graph costs about as much as launching a kernel or two.
const FEWEST_COMMANDS: usize = 3;
/// Of graphs, and of runs that have none. The two are equal so that a cycle of runs too long for
/// the cache is forgotten before it recurs, and does not build graphs only to drop them.
const KEPT: usize = 64;

/// Starts runs, from a graph if they recur. It must be dropped before the stream.
pub struct Replayer<D: Driver> {
    graphs: Recent<Graph<D>>,
    /// Runs that came once. Building a graph costs more than one launch of it saves.
    seen: Recent<Run>,
    /// Runs whose graphs failed, and would only fail again.
    refused: Recent<Run>,
    can_update: bool,
    pub launches: u64,
}

impl<D: Driver> Replayer<D> {
    /// `None` if the driver has no graphs, or they are switched off.
    pub fn new(gpu: &D) -> Option<Self> {
        let can_update = gpu.graph_calls()?.update_kernel.is_some();
        let is_on = env::var_os("TOSAC_GRAPHS").is_none_or(|value| value != "0");
        is_on.then(|| Self::empty(can_update))
    }

    fn empty(can_update: bool) -> Self {
        let (graphs, seen, refused) = (Recent::new(KEPT), Recent::new(KEPT), Recent::new(KEPT));
        Self { graphs, seen, refused, can_update, launches: 0 }
    }

    pub fn clear(&mut self) {
        *self = Self { launches: self.launches, ..Self::empty(self.can_update) };
    }

    pub fn start(&mut self, stream: &mut Stream<D>, run: &Run) -> Result<(), Error> {
        let Some(graph) = self.take_graph(stream, run) else { return stream.start(run) };
        if let Err(error) = graph.launch(stream) {
            // Some of it may have started, so plain launches can stand in only from the next time.
            self.refused.push(run.clone());
            return Err(error.context("launching a graph"));
        }
        self.launches += 1;
        self.graphs.push(graph);
        Ok(())
    }

    /// A graph that does this run, if it is worth one. It is out of the cache.
    fn take_graph(&mut self, stream: &Stream<D>, run: &Run) -> Option<Graph<D>> {
        if run.len() < FEWEST_COMMANDS {
            return None;
        }
        if let Some(graph) = self.graphs.take(|graph| graph.run() == run) {
            return Some(graph);
        }
        // With more updates than this, little of the gain would be left.
        let updates = if self.can_update { run.len() / 2 } else { 0 };
        let is_near = |other: &Run| run.is_near(other, updates);
        let graph = if let Some(graph) = self.graphs.take(|graph| is_near(graph.run())) {
            graph.updated(stream, run)
        } else if self.refused.promote(is_near) {
            return None;
        } else if self.seen.take(is_near).is_some() {
            Graph::build(stream, run)
        } else {
            self.seen.push(run.clone());
            return None;
        };
        if graph.is_none() {
            self.refused.push(run.clone());
        }
        graph
    }
}
