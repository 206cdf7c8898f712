# frozen_string_literal: true

# The profilers that memprof is compared with. They run inside the measured process.
module Peers
  class AllocationTracing
    def library
      'objspace'
    end

    def start
      ObjectSpace.trace_object_allocations_start
    end

    def stop
      ObjectSpace.trace_object_allocations_stop
      ObjectSpace.trace_object_allocations_clear
    end
  end

  class ObjectSampling
    def initialize(interval)
      @interval = interval
    end

    def library
      'stackprof'
    end

    def start
      StackProf.start(mode: :object, raw: true, interval: @interval) or raise 'already started'
    end

    def stop
      StackProf.stop
      # Only fetching the results frees the samples.
      raise 'StackProf took no samples' if StackProf.results.fetch(:samples).zero?
    end

    def save(path)
      StackProf.stop
      StackProf.results(path)
    end
  end

  BY_KEY = {
    'object_space' => AllocationTracing.new,
    'stackprof_1000' => ObjectSampling.new(1000),
    'stackprof_1' => ObjectSampling.new(1)
  }.freeze

  # Carries out `load`, `start`, `stop` or `save`. Returns false if this Ruby lacks the peer.
  def self.command(verb, key, *arguments)
    peer = BY_KEY.fetch(key)
    require peer.library
    peer.public_send(verb, *arguments) unless verb == 'load'
    true
  rescue LoadError
    raise unless verb == 'load'

    false
  end
end
