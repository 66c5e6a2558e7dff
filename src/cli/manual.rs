//! `loopwright completions` and `loopwright man`

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;
use report::error::{Error, Result};

use super::{Cli, print};

pub fn completions(shell: Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "loopwright", &mut script);
    print(&script).map(|()| 0)
}

/// One page for all commands: the program's, then a section for each with its own options.
pub fn page() -> Result<u8> {
    let mut page = Vec::new();
    render(&mut page).map_err(Error::in_file("the manual page"))?;
    print(&page).map(|()| 0)
}

fn render(page: &mut Vec<u8>) -> std::io::Result<()> {
    let program = Cli::command().disable_help_subcommand(true);
    let main = Man::new(program.clone());
    main.render_title(page)?;
    main.render_name_section(page)?;
    main.render_synopsis_section(page)?;
    main.render_options_section(page)?;
    section(page, "EXAMPLES", |part| main.render_extra_section(part))?;
    for command in program.get_subcommands() {
        let name = format!("loopwright {}", command.get_name());
        let own = Man::new(command.clone().bin_name(&name).disable_help_flag(true));
        section(page, &name.to_uppercase(), |part| own.render_synopsis_section(part))?;
        for render in
            [Man::render_description_section, Man::render_options_section, Man::render_extra_section]
        {
            section(page, "", |part| render(&own, part))?;
        }
    }
    Ok(())
}

/// Adds what `render` writes under another heading, or under none.
fn section(
    page: &mut Vec<u8>,
    heading: &str,
    render: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>,
) -> std::io::Result<()> {
    let mut part = Vec::new();
    render(&mut part)?;
    let start = if heading.is_empty() { ".PP\n".into() } else { format!(".SH \"{heading}\"\n") };
    let lines =
        part.split_inclusive(|&byte| byte == b'\n').skip_while(|line| !line.starts_with(b".SH")).skip(1);
    page.extend(start.as_bytes().iter().chain(lines.flatten()));
    Ok(())
}
