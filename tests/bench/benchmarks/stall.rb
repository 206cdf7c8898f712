# frozen_string_literal: true

module Bench
  # The longest that a busy target stands still while a tool attaches and detaches, as the target
  # itself sees it. Each measurement has a new process, so it is always a first attach.
  class Stall
    GDB_DIVISOR = 20
    ATTACHED_SECONDS = 0.2

    def initialize(report, quick:)
      @report = report
      @rounds = quick ? 3 : 11
    end

    def run
      @report.heading('Longest stall of the target')
      print_table(*Array.new(@rounds) { round }.transpose)
    end

    private

    def round
      seconds = nil
      memprof = longest_stall { |target| seconds = elapsed { attach_and_detach(target) } }
      [longest_stall { sleep seconds }, memprof, longest_stall { |target| run_gdb(target) }]
    end

    def longest_stall
      Target.open('clock_watcher.rb') do |target|
        target.ask('reset')
        yield target
        Float(target.ask('longest'))
      end
    end

    def elapsed
      started = Machine.now
      yield
      Machine.now - started
    end

    def attach_and_detach(target)
      DEFAULT.record(target) { sleep ATTACHED_SECONDS }
    end

    # gdb reads symbols on several threads, so it may have the stopped target's CPU too.
    def run_gdb(target)
      Command.run(*Machine.on_cpus(:any), 'gdb', '-nx', '-p', target.pid, '-batch')
    end

    def print_table(idle, memprof, gdb)
      ours, theirs = [memprof, gdb].map { |stalls| Statistics.median(stalls) }
      @report.text("Milliseconds, over #{@rounds} rounds.")
      @report.table(['Tool', 'Median', 'Range', "Of gdb's", 'Limit', 'Result'],
                    [['none, for as long as memprof takes', *cells(idle)],
                     ['memprof attach and detach', *cells(memprof), @report.fraction(ours, theirs),
                      "1/#{GDB_DIVISOR}", @report.verdict(ours * GDB_DIVISOR <= theirs)],
                     ['`gdb -p PID -batch`', *cells(gdb)]])
    end

    def cells(stalls)
      [format('%.2f', Statistics.median(stalls)), format('%.2f to %.2f', *stalls.minmax)]
    end
  end
end
