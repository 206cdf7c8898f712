# frozen_string_literal: true

module Bench
  # What --native adds to a loop that calls malloc and free, beside heaptrack, and to Redmine.
  class Native
    SAMPLING = Memprof.new('--native')
    # Only heaptrack's part inside the process is timed: its output goes nowhere.
    HEAPTRACK = ['env', 'LD_PRELOAD=/usr/lib/heaptrack/libheaptrack_preload.so',
                 "DUMP_HEAPTRACK_OUTPUT=#{File::NULL}", SYSTEM_RUBY].freeze
    SIZES = [100, 1000].freeze
    CALLS_A_TURN = 10_000
    TURNS = 20
    DIVISOR = 10
    REDMINE_LIMIT = 1.10

    def initialize(report, quick:)
      @report = report
      @quick = quick
    end

    def run
      @report.heading('A loop that calls malloc')
      Target.open('allocator.rb', count: 2) do |plain, sampled|
        Target.open('allocator.rb', ruby: HEAPTRACK) do |tracked|
          raise Error, 'heaptrack is not installed' unless loaded?(tracked, 'heaptrack')

          print_table(SIZES.to_h { |size| [size, measure([plain, sampled, tracked], size)] })
        end
      end
      modes = { SAMPLING => Mode.new(nil, nil, REDMINE_LIMIT, nil) }
      RedmineCpu.new(@report, quick: @quick, modes: modes).run
    end

    private

    def loaded?(target, library)
      File.read("/proc/#{target.pid}/maps").include?(library)
    end

    # Gives the nanoseconds a call with nothing, and what memprof and heaptrack add. The recording
    # is new, so this includes its first samples, which are the densest.
    def measure(targets, size)
      turns = TURNS * (@quick ? 1 : 15)
      targets.each { |target| target.ask('malloc', size, CALLS_A_TURN) }
      times = SAMPLING.record(targets[1]) do
        Array.new(turns) { |turn| take_turn(targets, size, turn) }.tap do
          check(targets[1], size * CALLS_A_TURN * turns)
        end
      end
      plain, *others = times.transpose.map { |all| Statistics.mean(all) }
      [plain, *others.map { |time| time - plain }]
    end

    def take_turn(targets, size, turn)
      targets.rotate(turn).map { |target| Float(target.ask('malloc', size, CALLS_A_TURN)) }.rotate(-turn)
    end

    def check(target, bytes)
      recorded = SAMPLING.report(target).dig('native_totals', 'allocated_bytes')
      raise Error, "--native recorded #{recorded} bytes of #{bytes}" if recorded < bytes * 0.95
    end

    def print_table(results)
      @report.text('CPU nanoseconds for a String with a block of its own, 60 frames deep.')
      rows = results.map do |size, (plain, added, peer)|
        ["#{size} B", *[plain, added, peer].map { |time| format('%.0f', time) },
         @report.fraction(added, peer), "1/#{DIVISOR}", @report.verdict(added * DIVISOR <= peer)]
      end
      @report.table(['Block', 'Off', "#{SAMPLING.name} adds", 'heaptrack adds', 'Of heaptrack',
                     'Limit', 'Result'], rows)
    end
  end
end
