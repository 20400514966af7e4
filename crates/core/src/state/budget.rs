//! How much may still follow from a command. The rest waits for later batches, so that other
//! callers get their turn in between.

/// Reading one fleet or noting one heartbeat is a glance. Changing a session or a server is a step.
const GLANCES_IN_A_STEP: usize = 16;
const BYTES_IN_A_GLANCE: usize = 256;

#[derive(Default)]
pub struct Budget {
    glances: usize,
    /// Something in this batch ran out, so deadlines and the backlog wait for the next.
    pub(super) is_behind: bool,
}

impl Budget {
    pub(super) fn refill(&mut self, steps: usize) {
        self.glances = steps.saturating_mul(GLANCES_IN_A_STEP);
    }

    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// Ask only when there is something to do.
    pub fn is_spent(&mut self) -> bool {
        self.is_behind |= self.glances == 0;
        self.glances == 0
    }

    pub fn spend_glances(&mut self, count: usize) {
        self.glances = self.glances.saturating_sub(count);
    }

    /// For a record that is large, and so is slow to copy and to store.
    pub fn spend_bytes(&mut self, count: usize) {
        self.spend_glances(count / BYTES_IN_A_GLANCE);
    }

    pub fn spend_step(&mut self) {
        self.spend_glances(GLANCES_IN_A_STEP);
    }

    /// Spends a step, if one is left.
    pub fn allows_step(&mut self) -> bool {
        let is_allowed = !self.is_spent();
        self.spend_step();
        is_allowed
    }
}
