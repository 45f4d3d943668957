//! The viewer. No test depends on what an allocator of ours chooses.

use super::run_in;
use crate::Folder;

/// Writes `view.html`, with no LLVM to be found.
fn view(arguments: &str) -> Folder {
    let folder = Folder::new();
    folder.ralab_without_llvm(&format!("view {arguments}"));
    folder
}

const AGAINST_LLVM: &str =
    "builtin/x86-64/hash --function table_grow --regs 8 --against llvm-coalescer+llvm-greedy";

#[test]
#[ignore = "needs Chromium"]
fn blocks_are_paired_with_llvms_by_their_code_and_ranked_by_the_loss() {
    let script = r"
        const rows = all('.row').map((row) => [...row.children].map((it) => it.querySelector('code')?.textContent));
        const heads = rows.filter((row) => row.every((it) => it?.startsWith('bb.')));
        const numbers = heads.map((row) => row.map((it) => it.split(':')[0]).join());
        check(numbers.includes('bb.10,bb.11') && heads.length >= 14, numbers);
        for (const row of heads) same(...row.map((it) => it.match(/frequency \S+/)[0]));
        // Whatever is no move of a value must stand beside its like.
        for (const name of ['CALL64', 'SHL64ri', 'JCC_1', 'LEA64r', 'RET']) {
            const found = rows.filter((row) => row.some((it) => it?.includes(name)));
            check(found.length > 0 && found.every((row) => row.every((it) => it?.includes(name))), name);
        }
        check(all('.row:has(.absent)').every((it) => it.matches('.differs')), 'gaps are marked');
        same(texts('.head h2')[1], 'llvm-coalescer + llvm-greedy (recorded), with 8 registers');
        check(one('.head + .head').textContent.includes('llvm-greedy gives no reasons'), 'LLVM is silent');

        const number = (text) => Number(text.replaceAll(',', ''));
        const losses = texts('#list td:nth-child(2)').map(number);
        same(losses, losses.toSorted((a, b) => b - a));
        const [left, right] = texts('.measures span:first-child b').map(number);
        check(Math.abs(losses.reduce((a, b) => a + b) - (left - right)) < 3, 'the blocks add up');
        one('#list .link').click();
        check(one('.current').textContent.includes(one('#list .link').textContent.match(/bb.\d+/)[0]), 'a jump');

        for (const reason of all('.reason')) check(reason.scrollWidth <= reason.clientWidth, 'a reason is whole');
        const link = one('.quoted');
        link.click();
        same(one('.current code').textContent, link.textContent);";
    run_in(&view(AGAINST_LLVM), "view.html", script);
}

#[test]
#[ignore = "needs Chromium"]
fn a_value_is_followed_to_its_register_and_its_slot_and_kept_in_the_url() {
    // %2 is the table's new size. LLVM's recorded code keeps it in %stack.3.
    let script = r"
        const line = (text) => all('.cell:first-child').find((it) => it.querySelector('code')?.textContent.includes(text));
        one('#stage-coalesced').click();
        line('CMOV64rr').scrollIntoView({ block: 'center' });
        line('CMOV64rr').querySelector('.operand').click();
        const top = () => one('.current').getBoundingClientRect().top, before = top();
        for (const stage of ['input', 'allocated']) {
            one(`#stage-${stage}`).click();
            check(one('.current') === line('CMOV64rr') && Math.abs(top() - before) < 1, `the place at ${stage}`);
            check(one('.current .operand').matches('.held'), `the result at ${stage}`);
        }
        const register = one('.current .operand').textContent;
        check(register.startsWith('$') && texts('#value td:first-child').includes(register), 'it is listed');
        check(texts('.names text', all('.gutter')[0]).includes(register), 'its bar is named');
        check(texts('.names text', all('.gutter')[1]).includes('%stack.3'), 'its slot has a bar');
        check(texts('.cell + .cell .held').includes('%stack.3'), 'its spill is marked');
        check(!line('@calloc').querySelector('.operand:last-of-type').matches('.held'), 'no other value is');

        const bar = all('.names text', all('.gutter')[1]).find((it) => it.textContent === '%stack.3');
        const { left, top: y } = all('.gutter')[1].getBoundingClientRect();
        const x = Number(bar.getAttribute('x')) + (bar.getAttribute('text-anchor') === 'end' ? 5 : -5);
        const click = new MouseEvent('click', { clientX: left + x, clientY: y + Number(bar.getAttribute('y')) });
        press('Escape');
        same(all('.held', one('#sheet')).length, 0);
        all('.gutter')[1].dispatchEvent(click);
        check(line('CMOV64rr').querySelector('.operand').matches('.held'), 'the bar selects it too');
        press('2');
        return location.hash;";
    let folder = view(AGAINST_LLVM);
    let fragment = run_in(&folder, "view.html", script);
    let script = "
        same(one('#stages [aria-pressed=true]').textContent, 'Coalesced');
        check(texts('.cell + .cell .held').includes('%2'), 'the selection is back');";
    run_in(&folder, &format!("view.html{fragment}"), script);
}

#[test]
#[ignore = "needs Chromium"]
fn selection_goes_by_alias_and_by_lane() {
    let script = r"
        const operands = all('.cell + .cell .operand');
        operands.find((it) => it.textContent === '$rax').click();
        const marked = new Set(texts('.alias', one('#sheet')));
        same([...marked].sort(), ['$al', '$eax', '$rax']);
        check(operands.every((it) => it.matches('.alias') === marked.has(it.textContent)), 'every use');";
    run_in(&view(AGAINST_LLVM), "view.html", script);

    let folder = Folder::new();
    folder.write(
        "pair.mir",
        "---\nname: f\nbody: |\n  bb.0:\n    liveins: $x0\n    %0:gpr64common = COPY $x0
    %1:qq = LD1Twov2d %0\n    %2:fpr128 = ADDv2i64 %1.qsub0, %1.qsub0
    %3:fpr128 = SUBv2i64 %2, %1.qsub1\n    $q0 = COPY %3\n    RET_ReallyLR implicit $q0\n...\n",
    );
    let mut command = folder.command("view pair.mir --target aarch64 --against");
    assert!(command.arg("lanes + split, lanes off").status().unwrap().success());
    let script = r"
        one('#stage-input').click();
        all('.operand').find((it) => it.textContent === '%1.qsub1').click();
        same(texts('.cell:first-child .held'), ['%1', '%1.qsub1']);
        same(texts('.cell:first-child .alias'), ['%1', '%1.qsub1']);
        same(all('.gutter').map((it) => texts('.names text', it)), [['%1.qsub1'], ['%1']]);
        one('#stage-allocated').click();
        const [pair, second] = texts('.cell:first-child .held');
        same(texts('.cell:first-child .held').length, 2);
        same('$' + pair.split('_')[1], second);";
    run_in(&folder, "view.html", script);

    // Both lanes of the pair have their name, one below the other.
    let script = r"
        one('#stage-input').click();
        all('.operand').find((it) => it.textContent === '%1').click();
        const names = all('.names text', one('.gutter'));
        same(names.map((it) => it.textContent), ['%1.qsub0', '%1.qsub1']);
        const [upper, lower] = names.map((it) => it.getBBox());
        check(lower.y - upper.y >= parseFloat(getComputedStyle(names[0]).fontSize), 'a line apart');";
    run_in(&folder, "view.html", script);
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_finds_the_peak_and_the_panel_lists_spills_and_zooms_the_graph() {
    let script = r"
        for (const copy of all('.copy', one('#sheet'))) check(!/reload of/.test(copy.textContent), copy.textContent);
        one('#tab-spills').click();
        const costs = texts('.slot summary b').map((it) => Number(it.replaceAll(',', '')));
        check(costs.length > 8, 'there are slots');
        same(costs, costs.toSorted((a, b) => b - a));

        press('2');
        const peak = one('.foot [aria-pressed=true]').textContent.match(/peak (\d+) of 8$/);
        check(peak[1] > 16 && texts('.axis text').includes(peak[1]) && one('.excess'), 'the scale');
        press('p');
        const { top, bottom } = one('.current').getBoundingClientRect();
        check(top > 0 && bottom < innerHeight, 'the peak is in sight');
        const slot = () => parseInt(one('.current i').textContent), first = slot();
        press('ArrowUp');
        same(slot(), first - 16);
        press('ArrowRight');
        check(one('.current .operand').matches('.picked'), 'an operand is picked');
        press('n');
        check(slot() !== first - 16 && one('.current .held'), 'its next mention');";
    let folder = view(
        "builtin/x86-64/hash --function chacha_block --regs 8 --coalescer briggs --allocator coloring",
    );
    run_in(&folder, "view.html", script);
    let script = r"
        const width = () => one('.graph svg').getBoundingClientRect().width, before = width();
        one('.tools button').click();
        check(width() > 1.3 * before, 'it zooms');
        const reloads = texts('.graph .spills').map((it) => Number(it.match(/(\d+)R/)?.[1] ?? 0));
        same(reloads.reduce((a, b) => a + b), all('.reload', one('#sheet')).length);";
    run_in(&folder, "view.html#tab=graph", script);
}

#[test]
#[ignore = "needs Chromium"]
fn an_allocated_input_is_shown_as_no_pipelines_work() {
    let folder = Folder::new();
    folder.ralab("alloc builtin/riscv64/sort -o done.mir", 0);
    folder.ralab("view done.mir --function heap_sort", 0);
    let script = "
        same(texts('#stages button'), ['Input']);
        same(texts('.head h2'), ['The input']);
        check(one('.note').textContent.includes('no strategy ran'), 'it says why');";
    run_in(&folder, "view.html", script);
}
