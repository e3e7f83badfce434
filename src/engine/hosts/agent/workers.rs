//! An agent's worker processes.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use smart_default::SmartDefault;
use tempfile::TempDir;
use tokio::net::UnixStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio_util::codec::{FramedRead, FramedWrite};

use crate::engine::hosts::control::{self, HostFile, SCRIPT, SIMULATOR, WORKER, WorkerNews};

/// Reading a process's PSS takes the kernel a while, so it is read of no more workers than this.
const PSS_SAMPLES: usize = 16;
const TUNABLES: &str = "GLIBC_TUNABLES";
/// glibc then asks for transparent huge pages, which saves the largest simulations nearly a tenth of their time.
const HUGE_PAGES: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216";
/// Lua frees its tables by the hundred. glibc then keeps them at hand, which saves a twentieth of a script's time.
const MANY_AT_HAND: &str = "glibc.malloc.tcache_count=1024";

/// A worker's number, and a frame from it or `None` at its end.
pub(super) type Heard = (usize, Option<Bytes>);

/// Dropping it kills them all.
#[derive(SmartDefault)]
pub(super) struct Workers {
    children: Vec<(Child, UnboundedSender<Bytes>)>,
    tasks: JoinSet<()>,
    #[default(unbounded_channel())]
    heard: (UnboundedSender<Heard>, UnboundedReceiver<Heard>),
    /// Where they run, if not here.
    folder: Option<TempDir>,
}

impl Workers {
    pub fn len(&self) -> usize {
        self.children.len()
    }

    pub fn lay_out(&mut self, files: &[HostFile]) -> io::Result<()> {
        let folder = self.folder.insert(TempDir::with_prefix("peerbench-")?).path();
        for HostFile { path, mode, content } in files {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(&path, content)?;
            fs::set_permissions(&path, Permissions::from_mode(*mode))?;
        }
        Ok(())
    }

    /// The label is there to be seen in `ps`.
    pub fn start(&mut self, label: &str, spec: Bytes) -> io::Result<()> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let (reader, writer) = UnixStream::from_std(ours)?.into_split();
        let mut command = crate::os::own_command(WORKER)?;
        if let Some(folder) = &self.folder {
            command.current_dir(folder.path());
        }
        let tuned =
            [(SIMULATOR, HUGE_PAGES), (SCRIPT, MANY_AT_HAND)].into_iter().find(|it| label.starts_with(it.0));
        if let Some((_, tunables)) = tuned.filter(|_| std::env::var_os(TUNABLES).is_none()) {
            command.env(TUNABLES, tunables);
        }
        let child = command.arg(label).stdin(OwnedFd::from(theirs)).stdout(io::stderr()).spawn()?;
        let (number, heard) = (self.children.len(), self.heard.0.clone());
        let (mailbox, mut mail) = unbounded_channel();
        _ = mailbox.send(spec);
        self.children.push((child, mailbox));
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
        for ((_, mailbox), frame) in self.children.iter().zip(frames) {
            _ = mailbox.send(frame);
        }
    }

    pub async fn listen(&mut self) -> (usize, WorkerNews) {
        let (number, frame) = self.heard.1.recv().await.expect("it holds a sender");
        let Some(frame) = frame else {
            let (child, _) = &mut self.children[number];
            _ = child.kill();
            let how = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
            return (number, WorkerNews::Ended(how));
        };
        (number, WorkerNews::Said(frame))
    }

    pub fn mean_pss_bytes(&self) -> Option<u64> {
        let sampled = self.children.iter().rev().step_by(self.children.len().div_ceil(PSS_SAMPLES).max(1));
        let sizes: Vec<u64> = sampled.filter_map(|(child, _)| crate::os::pss_bytes(child.id())).collect();
        sizes.iter().sum::<u64>().checked_div(sizes.len() as u64)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        for (child, _) in self.children.iter_mut() {
            _ = child.kill();
        }
        for (child, _) in self.children.iter_mut() {
            _ = child.wait();
        }
    }
}
