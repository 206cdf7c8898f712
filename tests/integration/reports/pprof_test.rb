require_relative '../support/integration_test_case'
require_relative '../support/pprof'

# `report --format pprof` as a profile store and a released script need it.
class PprofTest < IntegrationTestCase
  STACKS = 17_000

  def export(*options)
    result = memprof!('report', "#{folder}/many.memprof", '--format', 'pprof', '-o', "#{folder}/out.pb.gz", *options)
    [Pprof.new(File.binread("#{folder}/out.pb.gz")), result.err]
  end

  def test_many_stacks_are_folded_unless_top_says_otherwise
    target = start([*Rubies::DEBIAN.command, '--disable-gems', '-e', <<~RUBY])
      class Widget; end
      def make = Widget.new
      eval "def callers\n" + "make\n" * #{STACKS} + "end"
      STDOUT.sync = true
      puts 'ready'
      puts callers && 'done' while STDIN.gets
    RUBY
    memprof!('attach', target.pid, '--stacks', 'all', '-o', "#{folder}/many.memprof")
    assert_equal 'done', target.ask
    detached_after = Time.now
    memprof!('detach', target.pid)

    folded, err = export
    assert_equal %w[alloc_objects inuse_objects inuse_space alloc_space], folded.types.first(4)
    assert_nil folded.duration
    assert_operator folded.time, :>=, detached_after - 0.02
    assert_includes 15_000..16_000, folded.samples.size
    widgets = folded.samples.select { _1.labels == { 'class' => 'Widget' } }
    assert_equal STACKS, widgets.sum { _1.values['alloc_objects'] }
    assert_equal [['-e:2', '(other stacks)']], widgets.map(&:frames).select { _1.last == '(other stacks)' }
    assert_includes folded.comments.join, 'folded into (other stacks)'

    whole, err = export('--top', err[/--top (\d+) keeps them all/, 1])
    assert_equal STACKS, whole.samples.count { _1.labels == { 'class' => 'Widget' } }
    refute_includes err, 'folded'
  end
end
