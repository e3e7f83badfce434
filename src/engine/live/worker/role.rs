//! The loop that every worker runs, and what it needs of each kind.

use std::os::fd::AsFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::failure::Failure;
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::live::control::{Instruction, Totals};

/// What a worker is there for: a scheme's nodes, a real server, or its bots.
pub(in crate::engine::live) trait Role: Sized {
    /// Takes any instruction but the one to finish.
    fn follow(&mut self, control: &mut ControlSocket, instruction: Instruction) -> Result<(), Failure>;

    /// Does all that is due, reports if it is time, and waits for more. Returns whether an instruction may have come.
    fn take_turn(&mut self, control: &mut ControlSocket) -> Result<bool, Failure>;

    fn finish(self, control: &mut ControlSocket) -> Result<Totals, Failure>;

    fn play(mut self, control: &mut ControlSocket) -> Result<Totals, Failure> {
        loop {
            while let Some(instruction) = control.poll()? {
                match instruction {
                    Instruction::Finish => return self.finish(control),
                    instruction => self.follow(control, instruction)?,
                }
            }
            while !self.take_turn(control)? {}
        }
    }
}

/// For a worker that has no socket of its own to watch.
pub(in crate::engine::live) fn await_instruction(control: &ControlSocket, longest: Duration) {
    let timeout = PollTimeout::try_from(longest).unwrap_or(PollTimeout::MAX);
    _ = poll(&mut [PollFd::new(control.as_fd(), PollFlags::POLLIN)], timeout);
}
