# frozen_string_literal: true

module Bench
  # A process's memory mappings at one moment.
  class Mappings
    Mapping = Struct.new(:range, :name, :rss_bytes)
    ENTRY = /^(\h+)-(\h+)(?: +\S+){4} *([^\n]*)\n.*?^Rss: +(\d+) kB/m

    def initialize(pid)
      @mappings = File.binread("/proc/#{pid}/smaps").scan(ENTRY).map do |first, limit, name, rss|
        Mapping.new(first.hex...limit.hex, name, Integer(rss) * 1024)
      end
    end

    def ranges
      @mappings.map(&:range)
    end

    # The address ranges that are mapped here and were not in an earlier snapshot.
    def added_since(earlier)
      earlier.ranges.reduce(ranges) do |remaining, old|
        remaining.flat_map do |range|
          [range.begin...[range.end, old.begin].min, [range.begin, old.end].max...range.end]
            .select { |part| part.size.positive? }
        end
      end
    end

    def rss_bytes
      @mappings.sum(&:rss_bytes)
    end

    # Resident bytes within the ranges, and in mappings whose name matches. Where the kernel has
    # merged a range with its neighbour, this errs on the high side.
    def rss_bytes_in(wanted, or_named:)
      @mappings.sum do |mapping|
        next mapping.rss_bytes if mapping.name.match?(or_named)

        [mapping.rss_bytes, wanted.sum { |range| overlap(range, mapping.range) }].min
      end
    end

    private

    def overlap(one, other)
      ([one.begin, other.begin].max...[one.end, other.end].min).size
    end
  end
end
