//! Every valid configuration, in the order of the lists.

use super::{Entry, InOrder};

pub const ENTRY: Entry = Entry {
    seeks_a_front: true,
    ..Entry::new("brute_force", &[], |setup| {
        let (space, planned) = (setup.space, setup.budget.unwrap_or(usize::MAX));
        Ok(if space.is_sampled() {
            Box::new(InOrder {
                order: (space.baseline()..space.total()).filter(move |&config| space.allows(config)),
                planned,
            })
        } else {
            Box::new(InOrder { order: (0..space.listed().len()).map(move |place| space.listed()[place]), planned })
        })
    })
};
