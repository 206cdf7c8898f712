# frozen_string_literal: true

module Bench
  # What the tracers add to one write, beside `strace -c`, and to Redmine.
  class Tracers
    # It has the interface of a profiler.
    class Strace
      def name
        '`strace -c`'
      end

      def record(target)
        IO.popen(['strace', '-c', '-o', File::NULL, '-p', target.pid.to_s], err: %i[child out]) do |strace|
          raise Error, 'strace did not attach' unless strace.gets&.include?('attached')

          yield.tap { Process.kill(:TERM, strace.pid) }
        end
      end
    end

    FD = Memprof.new('--trace', 'fd')
    ALL = Memprof.new('--trace', 'all')
    STRACE = Strace.new
    WRITES_A_TURN = { FD => 5000, ALL => 5000, STRACE => 200 }.freeze
    TURNS = 30
    DIVISOR = 50
    REDMINE_LIMIT = 1.12

    def initialize(report, quick:)
      @report = report
      @quick = quick
    end

    def run
      @report.heading('A traced write')
      Target.open('writer.rb', count: 2) do |*pair|
        print_table(WRITES_A_TURN.keys.to_h { |tracer| [tracer, added_nanoseconds(tracer, pair)] })
      end
      modes = { ALL => Mode.new(nil, nil, REDMINE_LIMIT, nil) }
      RedmineCpu.new(@report, quick: @quick, modes: modes).run
    end

    private

    # The two take turns, and then swap, as in the allocation loop.
    def added_nanoseconds(tracer, pair)
      rounds = Array.new(@quick ? 1 : 5) do
        Statistics.mean([pair, pair.reverse].map { |order| half(tracer, order) })
      end
      Statistics.median(rounds)
    end

    def half(tracer, pair)
      writes = WRITES_A_TURN.fetch(tracer)
      tracer.record(pair.first) do
        turns = Array.new(TURNS) { pair.map { |target| Float(target.ask(writes)) }.reduce(:-) }
        check(tracer, pair.first, writes * TURNS) if tracer.is_a?(Memprof)
        Statistics.median(turns)
      end
    end

    def check(memprof, target, writes)
      memprof.check_count('writes', memprof.report(target).dig('tracers', 'fd', 'write', 'calls'), writes)
    end

    def print_table(costs)
      theirs = costs.fetch(STRACE)
      rows = costs.map do |tracer, cost|
        limit = [@report.fraction(cost, theirs), "1/#{DIVISOR} #{@report.verdict(cost * DIVISOR <= theirs)}"] unless tracer == STRACE
        [tracer.name, format('%.0f ns', cost), *limit]
      end
      @report.table(['Tracer', 'Added to a write', "Of strace's", 'Limit'], rows)
    end
  end
end
