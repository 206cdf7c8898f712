# frozen_string_literal: true

require 'json'

module Bench
  # Each profiler has `name`, `available_in?(target)` and `record(target) { }`, which has it on
  # while the block runs and returns the block's value.

  # The control: what it "costs" is the noise of the method.
  class NoProfiler
    def name
      'no profiler'
    end

    def available_in?(_target)
      true
    end

    def record(_target)
      yield
    end
  end

  # A profiler that the target itself runs. See targets/peers.rb.
  class Peer
    attr_reader :name

    def initialize(key, name)
      @key = key
      @name = name
    end

    def available_in?(target)
      target.ask('load', @key) == 'true'
    end

    def record(target)
      target.ask('start', @key)
      yield.tap { target.ask('stop', @key) }
    end
  end

  class Memprof
    def initialize(*options, name: nil)
      @options = options
      @name = name
    end

    def name
      @name || (@options.empty? ? 'memprof' : "`memprof #{@options.join(' ')}`")
    end

    def available_in?(_target)
      true
    end

    def program
      ENV.fetch('MEMPROF')
    end

    def record(target)
      Command.run(program, 'attach', target.pid, *@options)
      begin
        yield
      ensure
        Command.run(program, 'detach', target.pid)
      end
    end

    def report(target)
      JSON.parse(Command.run(program, 'report', target.pid, '--format', 'json'))
    end

    # Earlier recordings of the same target are listed too, but their keepers have gone.
    def keeper_pid(target)
      rows = JSON.parse(Command.run(program, 'list', '--format', 'json')).fetch('recordings')
      keepers = rows.filter_map { |row| row['keeper_pid'] if row['pid'] == target.pid }
      keepers.find { |pid| Machine.running?(pid) } or
        raise Error, "memprof list shows no keeper for process #{target.pid}"
    end

    def samples?
      @options.include?('--sample')
    end

    # A profiler that misses objects is cheap, so its cost counts only if it saw them.
    def check_count(what, recorded, expected)
      tolerance = samples? ? 0.25 : 0.001
      return if recorded >= expected * (1 - tolerance)

      raise Error, "#{name} recorded #{recorded} #{what}, but there were #{expected}"
    end
  end

  NO_PROFILER = NoProfiler.new
  DEFAULT = Memprof.new
  WARM = Memprof.new(name: 'memprof, once warm')
  SAMPLED = Memprof.new('--sample', '1000')
  ALL_STACKS = Memprof.new('--stacks', 'all')
  OBJECT_SPACE = Peer.new('object_space', '`trace_object_allocations`')
  STACKPROF_1000 = Peer.new('stackprof_1000', 'StackProf, interval 1000')
  STACKPROF_1 = Peer.new('stackprof_1', 'StackProf, interval 1')

  # What each of memprof's modes may cost. In the loop, that is its peer's cost over `loop_divisor`.
  # On Redmine it is a ratio of CPU times, and there is a goal beyond the limit.
  Mode = Struct.new(:peer, :loop_divisor, :redmine_limit, :redmine_goal)
  MODES = {
    DEFAULT => Mode.new(OBJECT_SPACE, 25, 1.06, 1.02),
    SAMPLED => Mode.new(STACKPROF_1000, 5, 1.02, 1.005),
    ALL_STACKS => Mode.new(STACKPROF_1, 25, 1.35, 1.15)
  }.freeze
  PEERS = MODES.values.map(&:peer).freeze
end
