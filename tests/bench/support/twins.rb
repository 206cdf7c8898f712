# frozen_string_literal: true

module Bench
  # Times two copies of targets/allocator.rb against each other. A shared machine's speed can change
  # by half within a second, so they take turns of a few milliseconds and see the same changes.
  module Twins
    TURNS = 40

    # Has each allocate this many objects. Returns the CPU nanoseconds an object of each.
    def self.churn(pair, objects)
      turns = Array.new(TURNS) do |turn|
        times = pair.rotate(turn).map { |target| Float(target.ask('churn', objects / TURNS)) }
        times.rotate(turn)
      end
      turns.transpose.map { |times| Statistics.mean(times) }
    end
  end
end
