//! The chronicle command.

fn main() -> std::process::ExitCode {
    chronicle::cli::main()
}
