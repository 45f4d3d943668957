//! The report and the viewer in headless Chromium. `CHROMIUM` names it, if it is not on `PATH`.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use crate::{Folder, ODD_NAMES};

const FLAGS: [&str; 9] = [
    "--headless",
    "--dump-dom",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

/// Opens a page from disk, and gives what the body of a JavaScript function returns there.
fn evaluate(folder: &Folder, page: &str, script: &str) -> String {
    let probe = format!(
        "<script>const all = (selector) => [...document.querySelectorAll(selector)];
        const click = (node) => node.dispatchEvent(new MouseEvent('click', {{ bubbles: true }}));
        try {{ var answer = (() => {{ {script} }})(); }} catch (error) {{ var answer = error; }}
        document.documentElement.innerHTML = '<body>' + encodeURIComponent(answer);</script>"
    );
    let probed = page.replace(".html", "-probed.html");
    folder.write(&probed, &(folder.read(page) + &probe));
    let is_root = folder.path(&probed).metadata().unwrap().uid() == 0;
    let output = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(FLAGS)
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path("profile").display()))
        .arg(format!("file://{}", folder.path(&probed).display()))
        .output()
        .expect("Chromium is installed");
    let dom = String::from_utf8(output.stdout).unwrap();
    let answer = dom.split_once("<body>").and_then(|it| it.1.split_once("</body>")).expect(&dom).0;
    answer.trim().to_owned()
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_shows_names_as_text_and_sorts_its_tables() {
    let folder = Folder::new();
    folder.run_odd_names();
    let names = serde_json::to_string(&ODD_NAMES).unwrap().replace('<', "\\u003c");
    let script = format!(
        "const names = all('#wins td:first-child').map((cell) => cell.textContent).sort();
        const table = all('table.sortable')[0], first = () => table.tBodies[0].rows[0].cells[0].textContent;
        const orders = [first()];
        for (const _ of [1, 2]) {{ click(table.tHead.rows[0].cells[1]); orders.push(first()); }}
        const remote = all('[src], [href]').filter((it) => /^(https?:)?\\/\\//.test(it.getAttribute('src') ?? it.getAttribute('href')));
        return [names.join() === {names}.join(), all('script').length, remote.length, all('#wins a').length, ...orders].join('-');"
    );
    assert_eq!(evaluate(&folder, "out/report.html", &script), "true-2-0-3-none-lanes-none");

    let script = "return [all('h1')[0].textContent === '\\u003cscript>', all('script').length, all('.side').length].join('-')";
    assert_eq!(evaluate(&folder, "out/views/view-0-0-1.html", script), "true-2-2");
}

#[test]
#[ignore = "needs Chromium"]
fn the_viewer_lines_bars_up_with_code_and_answers_clicks() {
    let folder = Folder::new();
    folder.ralab(
        "view builtin/x86-64/hash --function table_grow --regs 8 --against none+coloring",
        0,
    );
    let script = "
        const shown = (selector) => all('.pane:not([hidden]) ' + selector);
        const spills = shown('.code .spill, .pane:not([hidden]) .code .reload');
        const explained = spills.length > 0 && spills.every((row) => row.nextSibling?.className === 'reason');
        const aligned = shown('.sheet').every((it) => it.querySelector('.code').offsetHeight === it.querySelector('.bars').clientHeight);
        click(shown('.graph [data-block=\"4\"]')[0]);
        const scrolled = shown('.code [data-block=\"4\"]').map((it) => it.offsetTop === it.closest('.sheet').scrollTop);
        click(all('.tabs button')[0]);
        click(shown('.bars [data-register=\"%0\"]')[0]);
        const uses = shown('.code .chosen');
        return [explained, aligned, ...scrolled, uses.length > 1 && uses.every((it) => /%0\\b/.test(it.textContent))].join('-');";
    assert_eq!(evaluate(&folder, "view.html", script), "true-true-true-true-true");
}
