//! The `peerbench` program.

fn main() -> std::process::ExitCode {
    peerbench::Harness::new().main()
}
