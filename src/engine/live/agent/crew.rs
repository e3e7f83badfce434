//! An agent's worker processes.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Child;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use tokio::net::UnixStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio_util::codec::{FramedRead, FramedWrite};

use crate::engine::live::control::{self, WORKER, WorkerNews};
use crate::engine::live::system;

/// Reading a process's PSS takes the kernel a while, so it is read of no more workers than this.
const PSS_SAMPLES: usize = 16;

/// A worker's number, and a frame from it or `None` at its end.
pub(super) type Heard = (usize, Option<Bytes>);

/// Dropping it kills them all.
pub(super) struct Crew {
    workers: Vec<(Child, UnboundedSender<Bytes>)>,
    tasks: JoinSet<()>,
    heard: (UnboundedSender<Heard>, UnboundedReceiver<Heard>),
}

impl Crew {
    pub fn new() -> Self {
        Self { workers: Vec::new(), tasks: JoinSet::new(), heard: unbounded_channel() }
    }

    /// The label is there to be seen in `ps`.
    pub fn hire(&mut self, label: &str, brief: Bytes) -> io::Result<()> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (reader, writer) = UnixStream::from_std(ours)?.into_split();
        let mut command = system::own_command(WORKER)?;
        let child = command.arg(label).stdin(OwnedFd::from(theirs)).stdout(io::stderr()).spawn()?;
        let (number, heard) = (self.workers.len(), self.heard.0.clone());
        let (mailbox, mut mail) = unbounded_channel();
        _ = mailbox.send(brief);
        self.workers.push((child, mailbox));
        // Each worker has its own writer, so that a frozen one holds up no other.
        self.tasks.spawn(async move {
            let mut writer = FramedWrite::new(writer, control::codec());
            while let Some(frame) = mail.recv().await
                && writer.send(frame).await.is_ok()
            {}
        });
        self.tasks.spawn(async move {
            let mut reader = FramedRead::new(reader, control::codec());
            while let Some(Ok(frame)) = reader.next().await {
                _ = heard.send((number, Some(frame.freeze())));
            }
            _ = heard.send((number, None));
        });
        Ok(())
    }

    /// Hands the workers one frame each, in their order.
    pub fn tell(&self, frames: impl IntoIterator<Item = Bytes>) {
        self.workers.iter().zip(frames).for_each(|((_, mailbox), frame)| _ = mailbox.send(frame));
    }

    pub async fn listen(&mut self) -> (usize, WorkerNews) {
        let (number, frame) = self.heard.1.recv().await.expect("the crew holds a sender");
        let Some(frame) = frame else {
            let (child, _) = &mut self.workers[number];
            _ = child.kill();
            let how = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
            return (number, WorkerNews::Ended(how));
        };
        (number, WorkerNews::Said(frame))
    }

    pub fn mean_pss_bytes(&self) -> Option<u64> {
        let sampled = self.workers.iter().rev().step_by(self.workers.len().div_ceil(PSS_SAMPLES).max(1));
        let sizes: Vec<u64> = sampled.filter_map(|(child, _)| system::pss_bytes(child.id())).collect();
        sizes.iter().sum::<u64>().checked_div(sizes.len() as u64)
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.workers.iter_mut().for_each(|(child, _)| _ = child.kill());
        self.workers.iter_mut().for_each(|(child, _)| _ = child.wait());
    }
}
