// Lets a snapshot of one socket visit only that socket's items.
#pragma once

#include <vector>

#include "../machine/machine.hpp"

namespace memtraffic::detail {

/// An `Item` has a `socket`, which is -1 if every socket needs it, and two pointers `next`.
template <class Item>
class socket_chains {
public:
    /// The items must stay where they are.
    MEMTRAFFIC_COLD void link(std::vector<Item>& items) noexcept {
        const Item* shared = nullptr;
        first_[0] = nullptr;
        for (std::size_t i = items.size(); i-- > 0;) {
            items[i].next[0] = std::exchange(first_[0], &items[i]);
            if (items[i].socket < 0) items[i].next[1] = std::exchange(shared, &items[i]);
        }
        for (int socket = 0; socket < most_sockets; ++socket) first_[socket + 1] = shared;
        for (std::size_t i = items.size(); i-- > 0;) {
            const int socket = items[i].socket;
            if (socket >= 0 && socket < most_sockets) items[i].next[1] = std::exchange(first_[socket + 1], &items[i]);
        }
    }

    /// Visits the items of `socket`, or all for -1.
    template <class Visit>
    void for_each(int socket, Visit visit) const noexcept {
        const std::size_t chain = socket < 0 ? 0 : 1;
        for (const Item* each = first_[socket + 1]; each != nullptr; each = each->next[chain]) visit(*each);
    }

private:
    const Item* first_[most_sockets + 1] = {};
};

}  // namespace memtraffic::detail
