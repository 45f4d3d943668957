//! Graphs on dense node numbers: adjacency lists, depth-first search and immediate dominators.

/// Stands for no node.
pub(crate) const NONE: u32 = u32::MAX;

/// A list for each key in `0..len`, all in one allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// Groups items by key. Each list keeps the order of `pairs`.
    pub fn group(len: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Lists<T> {
        let mut starts = vec![0u32; len + 2];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
        for key in 2..starts.len() {
            starts[key] += starts[key - 1];
        }
        let filler = pairs.clone().next();
        let mut items = filler.map_or(Vec::new(), |it| vec![it.1; starts[len + 1] as usize]);
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        starts.pop();
        Lists { starts, items }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn get(&self, key: u32) -> &[T] {
        &self.items[self.starts[key as usize] as usize..self.starts[key as usize + 1] as usize]
    }
}

/// A depth-first spanning tree. Its nodes are known by their preorder numbers.
#[derive(Clone, Debug)]
pub(crate) struct DepthFirst {
    /// The node with each number.
    pub nodes: Vec<u32>,
    /// The number of each node, or [`NONE`] if the root does not reach it.
    pub numbers: Vec<u32>,
    /// The parent of each number.
    pub parents: Vec<u32>,
    /// For each number, one more than that of its last descendant.
    pub ends: Vec<u32>,
    /// The nodes in post-order.
    pub post_order: Vec<u32>,
}

impl DepthFirst {
    pub fn search(successors: &Lists<u32>, root: u32) -> DepthFirst {
        let len = successors.len();
        let mut tree = DepthFirst {
            nodes: Vec::with_capacity(len),
            numbers: vec![NONE; len],
            parents: Vec::with_capacity(len),
            ends: vec![0; len],
            post_order: Vec::with_capacity(len),
        };
        let mut path = vec![(tree.enter(root, NONE), successors.get(root).iter())];
        while let Some((number, rest)) = path.last_mut() {
            let number = *number;
            if let Some(&next) = rest.find(|&&next| tree.numbers[next as usize] == NONE) {
                path.push((tree.enter(next, number), successors.get(next).iter()));
            } else {
                tree.ends[number as usize] = tree.nodes.len() as u32;
                tree.post_order.push(tree.nodes[number as usize]);
                path.pop();
            }
        }
        tree
    }

    fn enter(&mut self, node: u32, parent: u32) -> u32 {
        let number = self.nodes.len() as u32;
        self.numbers[node as usize] = number;
        self.nodes.push(node);
        self.parents.push(parent);
        number
    }

    /// Whether `number` is in the subtree of `ancestor`.
    pub fn descends(&self, number: u32, ancestor: u32) -> bool {
        (ancestor..self.ends[ancestor as usize]).contains(&number)
    }

    /// The immediate dominator of each number, by the Semi-NCA algorithm of Georgiadis, Tarjan
    /// and Werneck, "Finding Dominators in Practice" (2006). The root has [`NONE`].
    pub fn immediate_dominators<I: Iterator<Item = u32>>(
        &self,
        predecessors: impl Fn(u32) -> I,
    ) -> Vec<u32> {
        let len = self.nodes.len() as u32;
        let mut semi: Vec<u32> = (0..len).collect();
        let mut forest =
            Forest { ancestors: self.parents.clone(), least: semi.clone(), path: Vec::new() };
        for number in (1..len).rev() {
            let sources = predecessors(self.nodes[number as usize]);
            let sources = sources.map(|it| self.numbers[it as usize]).filter(|&it| it != NONE);
            let least = sources.map(|source| forest.least_above(source, number)).min();
            semi[number as usize] = least.expect("the parent is a predecessor");
            forest.least[number as usize] = semi[number as usize];
        }
        let mut dominators = self.parents.clone();
        for number in 1..len as usize {
            while dominators[number] > semi[number] {
                dominators[number] = dominators[dominators[number] as usize];
            }
        }
        dominators
    }
}

/// The part of the spanning tree whose semidominators are known, with compressed paths.
struct Forest {
    ancestors: Vec<u32>,
    least: Vec<u32>,
    path: Vec<u32>,
}

impl Forest {
    /// The least semidominator among `number` and its ancestors that are numbered above `limit`;
    /// `number` itself if it is not above.
    fn least_above(&mut self, number: u32, limit: u32) -> u32 {
        if number <= limit {
            return number;
        }
        let mut top = number as usize;
        while self.ancestors[top] > limit {
            self.path.push(top as u32);
            top = self.ancestors[top] as usize;
        }
        while let Some(below) = self.path.pop() {
            let below = below as usize;
            self.least[below] = self.least[below].min(self.least[top]);
            self.ancestors[below] = self.ancestors[top];
            top = below;
        }
        self.least[number as usize]
    }
}

/// The root of a node's tree in a union-find forest, with path halving.
pub(crate) fn find_root(parents: &mut [u32], mut node: u32) -> u32 {
    while parents[node as usize] != node {
        parents[node as usize] = parents[parents[node as usize] as usize];
        node = parents[node as usize];
    }
    node
}
