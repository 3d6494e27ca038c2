//! A run as a CUDA or HIP graph, behind safe functions.
//!
//! It is built node by node. Capturing a stream would be shorter, but the context is shared, and
//! any other thread that waited for the whole device during the capture would get an error.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::driver::{Driver, GraphCalls, Handle, node_list};
use super::run::{Command, Run};
use super::stream::Stream;
use crate::Error;

/// A chain of nodes. It must be dropped before its stream, and before a buffer of the run is freed.
pub struct Graph<D: Driver> {
    gpu: Arc<D>,
    /// The stream that is behind all its launches.
    stream: Arc<AtomicPtr<c_void>>,
    /// It is kept because an update names a node of it.
    graph: Handle,
    /// One for each command.
    nodes: Vec<Handle>,
    /// Null until the graph is whole.
    instance: Handle,
    /// What a launch of the instance does.
    run: Run,
}

// SAFETY: a graph belongs to no thread. It must not be used by two at once, and is not `Sync`.
unsafe impl<D: Driver> Send for Graph<D> {}

impl<D: Driver> Graph<D> {
    /// `None` if the driver has no graphs, or refuses this one.
    pub fn build(stream: &Stream<D>, run: &Run) -> Option<Self> {
        let (gpu, mut graph) = (stream.gpu(), null_mut());
        let api = gpu.graph_calls()?;
        // SAFETY: `graph` is a place for the answer, and the flags must be 0.
        gpu.call(|| unsafe { (api.create)(&mut graph, 0) }).ok()?;
        let mut built = Self {
            gpu: gpu.clone(),
            stream: stream.current(),
            graph,
            nodes: Vec::with_capacity(run.len()),
            instance: null_mut(),
            run: run.clone(),
        };
        let mut follows_kernel = false;
        for command in run.commands() {
            let is_kernel = matches!(command, Command::Launch { .. });
            built
                .append(stream, command, std::mem::replace(&mut follows_kernel, is_kernel))
                .ok()?;
        }
        let mut instance = null_mut();
        // SAFETY: the graph is live, and `instance` is a place for the answer.
        gpu.call(|| unsafe { (api.instantiate)(&mut instance, graph, 0) }).ok()?;
        built.instance = instance;
        Some(built)
    }

    fn api(&self) -> &GraphCalls<D> {
        self.gpu.graph_calls().expect("they made this graph")
    }

    fn append(
        &mut self,
        stream: &Stream<D>,
        command: Command<&[u8]>,
        follows_kernel: bool,
    ) -> Result<(), Error> {
        let (gpu, api, mut node) = (&self.gpu, self.api(), null_mut());
        let after = &self.nodes[self.nodes.len().saturating_sub(1)..];
        match command {
            Command::Launch { kernel, grid, arguments } => {
                stream.with_launch(kernel, grid, arguments, |launch| {
                    let (kernel, is_early) =
                        (D::kernel_node(launch), launch.is_early && follows_kernel);
                    let ended = if is_early { &[] } else { after };
                    // SAFETY: `after` is in the graph, and the driver copies the arguments now.
                    gpu.call(|| unsafe {
                        match (api.add_kernel)(
                            &mut node,
                            self.graph,
                            node_list(ended),
                            ended.len(),
                            &kernel,
                        ) {
                            0 if is_early => gpu.add_early_edge(self.graph, after[0], node),
                            status => status,
                        }
                    })
                })
            }
            Command::Copy(copy) => {
                // SAFETY: `call` makes the GPU current, and `after` is in the graph.
                gpu.call(|| unsafe {
                    gpu.add_copy(&api.add_copy, &mut node, self.graph, after, copy)
                })
            }
        }?;
        self.nodes.push(node);
        Ok(())
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The graph of a run that is [near](Run::is_near) its own, or `None` if the driver refuses.
    /// Launches in flight keep their arguments.
    pub fn updated(mut self, stream: &Stream<D>, run: &Run) -> Option<Self> {
        for (place, command) in run.changes_from(&self.run) {
            let Command::Launch { kernel, grid, arguments } = command else { return None };
            let (update, node) = (self.api().update_kernel?, self.nodes[place]);
            let updated = stream.with_launch(kernel, grid, arguments, |launch| {
                // SAFETY: the node is in the instance's graph, and the driver copies the arguments.
                self.gpu.call(|| unsafe { update(self.instance, node, &D::kernel_node(launch)) })
            });
            updated.ok()?;
        }
        self.run.clone_from(run);
        Some(self)
    }

    pub fn launch(&self, stream: &Stream<D>) -> Result<(), Error> {
        // SAFETY: the instance is live, and so are the stream, the kernels and the buffers.
        self.gpu.call(|| unsafe { (self.api().launch)(self.instance, stream.handle()) })
    }
}

impl<D: Driver> Drop for Graph<D> {
    fn drop(&mut self) {
        // SAFETY: the stream is live. Each handle is released once, after its work has ended.
        let _ = self.gpu.call(|| unsafe {
            if !self.instance.is_null() {
                // Only CUDA promises to let a launch in flight finish.
                let _ = (self.gpu.calls().synchronize)(self.stream.load(Ordering::Relaxed));
                let _ = (self.api().destroy_instance)(self.instance);
            }
            (self.api().destroy)(self.graph)
        });
    }
}
