//! The built-in schemes' own source, compiled against the library's public items alone.

pub use peerbench::*;

#[path = "../../src/schemes/mod.rs"]
mod schemes;

fn main() -> Result<(), Nonconformance> {
    let briefly = ["duration=1s", "positions.share=true"];
    check_conformance::<schemes::aop::Aop>(&briefly)?;
    check_conformance::<schemes::aop::ClientServer>(&briefly)?;
    check_conformance::<schemes::aop::PeerToPeer>(&briefly)?;
    check_conformance::<schemes::tick::Tick>(&briefly)?;
    check_conformance::<schemes::vsm::Vsm>(&briefly)
}
