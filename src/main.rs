//! The `loopwright` command.

fn main() -> std::process::ExitCode {
    loopwright::cli::main()
}
