//! The channel to the main thread, on which clients take turns.
//!
//! It carries one ticket for each client that has calls waiting. The calls themselves wait in
//! that client's lane, in order, where a cancellation can still reach them. A client with more
//! work sends its ticket again, behind the others'.

use std::collections::{HashMap, VecDeque};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::{CallId, ClientId};

/// Far more than the connected clients, since each call from inside Emacs is a client of its own.
const TICKETS: usize = 8192;

pub struct FairQueue {
    /// Each lane has exactly one ticket, on the channel or just drawn from it.
    lanes: HashMap<ClientId, VecDeque<CallId>>,
    tickets: Sender<ClientId>,
    turns: Receiver<ClientId>,
}

impl Default for FairQueue {
    fn default() -> Self {
        let (tickets, turns) = bounded(TICKETS);
        Self {
            lanes: HashMap::new(),
            tickets,
            turns,
        }
    }
}

impl FairQueue {
    /// The end of the channel where tickets are drawn. Each must go to [`Self::redeem`].
    pub fn turns(&self) -> Receiver<ClientId> {
        self.turns.clone()
    }

    /// Whether `client` has a ticket or can get one.
    pub fn make_room(&mut self, client: ClientId) -> bool {
        let has_room =
            |queue: &Self| queue.lanes.len() < TICKETS || queue.lanes.contains_key(&client);
        if !has_room(self) {
            // Clients that come and go while Emacs is busy leave tickets to empty lanes.
            for ticket in self.turns().try_iter().take(self.turns.len()) {
                self.pass_on(ticket);
            }
        }
        has_room(self)
    }

    /// Adds `call`, for which [`Self::make_room`] has found room.
    pub fn push(&mut self, client: ClientId, call: CallId) {
        let has_ticket = self.lanes.contains_key(&client);
        self.lanes.entry(client).or_default().push_back(call);
        if !has_ticket {
            self.pass_on(client);
        }
    }

    /// The next call of the client whose ticket was drawn, unless all were removed meanwhile.
    pub fn redeem(&mut self, client: ClientId) -> Option<CallId> {
        let call = self.lanes.get_mut(&client)?.pop_front();
        self.pass_on(client);
        call
    }

    pub fn remove(&mut self, client: ClientId, call: CallId) {
        if let Some(lane) = self.lanes.get_mut(&client)
            && let Some(index) = lane.iter().position(|id| *id == call)
        {
            lane.remove(index);
            if lane.is_empty() {
                // The lane stays until its ticket is drawn, but its memory need not.
                lane.shrink_to_fit();
            }
        }
    }

    /// Sends `client`'s ticket if it has calls waiting, and else closes its lane.
    fn pass_on(&mut self, client: ClientId) {
        if self.lanes.get(&client).is_none_or(VecDeque::is_empty) {
            self.lanes.remove(&client);
        } else {
            let sent = self.tickets.try_send(client);
            sent.expect("the channel has room for one ticket a lane");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(queue: &mut FairQueue) -> Vec<CallId> {
        let turns = queue.turns();
        let calls = turns.try_iter().filter_map(|client| queue.redeem(client));
        calls.collect()
    }

    #[test]
    fn clients_take_turns_and_keep_their_order() {
        let mut queue = FairQueue::default();
        for call in [10, 11, 12, 13, 20, 30, 21] {
            queue.push(call / 10, call);
        }
        queue.remove(3, 30);
        queue.remove(1, 12);
        assert_eq!(drain(&mut queue), [10, 20, 11, 21, 13]);
        assert!(queue.lanes.is_empty());
    }

    #[test]
    fn cancelling_earns_no_second_ticket() {
        let mut queue = FairQueue::default();
        queue.push(1, 10);
        queue.push(2, 20);
        let drawn = queue.turns().try_recv().unwrap();
        queue.remove(1, 10);
        queue.remove(2, 20);
        for call in [11, 12, 13, 21, 22, 23] {
            queue.push(call / 10, call);
        }
        assert_eq!(queue.redeem(drawn), Some(11));
        assert_eq!(drain(&mut queue), [21, 12, 22, 13, 23]);
    }

    #[test]
    fn only_waiting_calls_fill_the_channel() {
        let mut queue = FairQueue::default();
        let newcomer = TICKETS as ClientId;
        for client in 0..newcomer {
            assert!(queue.make_room(client));
            queue.push(client, client);
        }
        assert!(!queue.make_room(newcomer));
        assert!(queue.make_room(0));
        (2..newcomer).for_each(|client| queue.remove(client, client));
        assert!(queue.make_room(newcomer));
        queue.push(newcomer, newcomer);
        assert_eq!(drain(&mut queue), [0, 1, newcomer]);
    }
}
