//! Reads a file and prints it as MIR: `reprint FILE [TARGET]`.

use std::io::Write;

use ralab_syntax::ReadOptions;
use ralab_target::Target;

fn main() -> Result<(), String> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("usage: reprint FILE [TARGET]")?;
    let target = arguments.next().map(|name| Target::builtin(&name)).transpose();
    let options = ReadOptions::for_target(target.map_err(|error| error.to_string())?);
    let module = ralab_syntax::read_file(path, &options).map_err(|error| error.to_string())?;
    let text = ralab_syntax::write(&module);
    std::io::stdout().write_all(text.as_bytes()).map_err(|error| error.to_string())
}
