//! Which platform this process has.

use super::platform::Platform;

struct Portable;

impl Platform for Portable {}

pub(crate) fn platform() -> &'static dyn Platform {
    #[cfg(target_os = "linux")]
    {
        /// So that the path of other systems can be tested here.
        static IS_PORTABLE: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| std::env::var_os("PEERBENCH_PORTABLE").is_some());
        if !*IS_PORTABLE {
            return &super::linux::Linux;
        }
    }
    &Portable
}
