"""What the window's lists, trees and editors hold, with no Qt."""
