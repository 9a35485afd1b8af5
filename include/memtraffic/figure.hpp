// A count that may be missing, and that never passes for zero when it is.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <limits>
#include <optional>
#include <type_traits>

namespace memtraffic {

/// Every comparison with an empty figure is false, `!=` included, and division gives NaN.
class figure {
    template <class T>
    static constexpr bool is_operand = std::is_arithmetic_v<T> || std::is_same_v<T, figure>;
    template <class Left, class Right, class Result>
    using if_operands = std::enable_if_t<is_operand<Left> && is_operand<Right>, Result>;

public:
    constexpr figure() noexcept = default;
    constexpr figure(std::uint64_t count) noexcept : count_{count} {}  // NOLINT(google-explicit-constructor)

    [[nodiscard]] constexpr bool has_value() const noexcept { return count_.has_value(); }
    constexpr explicit operator bool() const noexcept { return has_value(); }
    /// Throws `std::bad_optional_access` when empty.
    constexpr std::uint64_t value() const { return count_.value(); }
    [[nodiscard]] constexpr std::uint64_t value_or(std::uint64_t fallback) const noexcept {
        return count_.value_or(fallback);
    }
    constexpr std::uint64_t operator*() const noexcept { return *count_; }

    /// Empty if either is, or if the sum does not fit.
    friend constexpr figure operator+(figure left, figure right) noexcept {
        return left && right && *left + *right >= *left ? figure{*left + *right} : figure{};
    }

    template <class Left, class Right>
    friend constexpr if_operands<Left, Right, double> operator/(Left left, Right right) noexcept {
        return real(left) / real(right);
    }
    template <class Left, class Right>
    friend constexpr if_operands<Left, Right, bool> operator==(Left left, Right right) noexcept {
        return (order(left, right) & equal) != 0;
    }
    template <class Left, class Right>
    friend constexpr if_operands<Left, Right, bool> operator!=(Left left, Right right) noexcept {
        return (order(left, right) & (less | greater)) != 0;
    }
    template <class Left, class Right>
    friend constexpr if_operands<Left, Right, bool> operator<(Left left, Right right) noexcept {
        return (order(left, right) & less) != 0;
    }
    template <class Left, class Right>
    friend constexpr if_operands<Left, Right, bool> operator<=(Left left, Right right) noexcept {
        return (order(left, right) & (less | equal)) != 0;
    }
    template <class Left, class Right>
    friend constexpr if_operands<Left, Right, bool> operator>(Left left, Right right) noexcept {
        return (order(left, right) & greater) != 0;
    }
    template <class Left, class Right>
    friend constexpr if_operands<Left, Right, bool> operator>=(Left left, Right right) noexcept {
        return (order(left, right) & (greater | equal)) != 0;
    }

    template <class Char, class Traits>
    friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, figure shown) {
        return shown ? out << *shown : out << "n/a";
    }

private:
    static constexpr unsigned unordered = 0, less = 1, equal = 2, greater = 4;

    template <class T>
    static constexpr double real(T operand) noexcept {
        if constexpr (std::is_same_v<T, figure>) {
            return operand ? static_cast<double>(*operand) : std::numeric_limits<double>::quiet_NaN();
        } else {
            return static_cast<double>(operand);
        }
    }

    template <class T>
    static constexpr std::uint64_t whole(T operand) noexcept {
        if constexpr (std::is_same_v<T, figure>) {
            return *operand;
        } else {
            return static_cast<std::uint64_t>(operand);
        }
    }

    template <class T>
    static constexpr unsigned order_alike(T left, T right) noexcept {
        return left < right ? less : left > right ? greater : left >= right ? equal : unordered;
    }

    // Doubles settle signs; only counts that round to the same double need the integers.
    template <class Left, class Right>
    static constexpr unsigned order(Left left, Right right) noexcept {
        // First, since comparing a NaN would stop a program that traps invalid operations.
        if (is_empty(left) || is_empty(right)) return unordered;
        const unsigned rough = order_alike(real(left), real(right));
        if constexpr (std::is_floating_point_v<Left> || std::is_floating_point_v<Right>) {
            return rough;
        } else {
            return rough == equal ? order_alike(whole(left), whole(right)) : rough;
        }
    }

    // Asked outright, since -ffast-math lets the compiler forget that NaN is unordered.
    template <class T>
    static constexpr bool is_empty([[maybe_unused]] T operand) noexcept {
        if constexpr (std::is_same_v<T, figure>) {
            return !operand;
        } else {
            return false;
        }
    }

    std::optional<std::uint64_t> count_;
};

}  // namespace memtraffic
