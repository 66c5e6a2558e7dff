//! What follows from a kernel's control flow: where its branches join, and how many values are live at once.

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use super::instruction::{Instruction, Op};
use super::program::Kernel;

/// Each edge leads to an instruction that may run just before. The last node is the kernel's end.
fn backwards(instructions: &[Instruction]) -> DiGraph<(), (), usize> {
    let edges = instructions.iter().enumerate().flat_map(|(index, instruction)| {
        let target = if let Op::Branch(target) = instruction.op { Some(target) } else { None };
        let next = (target.is_none() || instruction.guard.is_some()).then_some(index + 1);
        target.into_iter().chain(next).map(move |successor| (successor, index))
    });
    let mut graph = DiGraph::from_edges(edges);
    while graph.node_count() <= instructions.len() {
        graph.add_node(());
    }
    graph
}

/// The immediate post-dominators.
pub fn joins(instructions: &[Instruction]) -> Vec<usize> {
    let end = instructions.len();
    let dominators = dominators::simple_fast(&backwards(instructions), NodeIndex::new(end));
    (0..end)
        .map(|index| dominators.immediate_dominator(NodeIndex::new(index)).map_or(end, NodeIndex::index))
        .collect()
}

/// Walks back from the uses of each register to its definitions, and adds up what is live before each instruction.
pub fn pressure(Kernel { instructions, registers, .. }: &Kernel) -> u64 {
    let (graph, mut uses) = (backwards(instructions), vec![vec![]; registers.len()]);
    for (index, instruction) in instructions.iter().enumerate() {
        instruction.reads().for_each(|register| uses[register].push(index));
    }
    for parameter in instructions.iter().filter(|load| load.loads_parameter()).flat_map(|load| &load.outputs)
    {
        uses[*parameter].clear();
    }
    let (mut words, mut last_seen) = (vec![0; instructions.len()], vec![None; instructions.len()]);
    for (register, mut pending) in uses.into_iter().enumerate() {
        let defines = |instruction: &Instruction| {
            instruction.guard.is_none() && instruction.outputs.contains(&register)
        };
        while let Some(index) = pending.pop() {
            if last_seen[index].replace(register) != Some(register) {
                // Predicates have a file of their own.
                words[index] += u64::from((registers[register].bits + 30) / 32);
                let before = graph.neighbors(NodeIndex::new(index)).map(NodeIndex::index);
                pending.extend(before.filter(|&earlier| !defines(&instructions[earlier])));
            }
        }
    }
    words.into_iter().max().unwrap_or(0)
}
