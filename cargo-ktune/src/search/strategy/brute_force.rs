//! Every valid configuration, in the order of the lists.

use super::{InOrder, Settings, Strategy};
use crate::error::Result;
use crate::space::Space;

pub fn start(space: &Space, _: Settings<'_>) -> Result<Box<dyn Strategy>> {
    Ok(Box::new(InOrder(Vec::from(space.valid()).into_iter())))
}
