require_relative '../support/viewer_test_case'

class HeapPageTest < ViewerTestCase
  def focused = script('return document.activeElement.querySelector(".label").textContent')

  def test_the_tree_opens_by_keyboard_on_a_narrow_screen
    target = start_ruby('heap/holdings.rb')
    target.ask('$odd = {"</script><img src=x>" => "x" * 3_000_000}')
    page = File.join(folder, 'heap.html')
    memprof!('heap', target.pid, '--strings', '--format', 'html', '-o', page)
    visit(page, width: 420)
    assert_match(/is live objects, and Catalog::MAIN → @products holds/, texts('.answer').first)

    script('document.querySelector("[role=tree] [tabindex=\'0\']").focus()')
    keys(*[:arrow_right] * 4)
    assert_equal '[*] 600 × Catalog::Product', focused
    keys(:arrow_left, :arrow_left, :arrow_left, :arrow_left, :arrow_down, :enter, :arrow_down)
    assert_equal '["</script><img src=x>"] String', focused
    refute_includes texts('.holder .label'), '[*] 600 × Catalog::Product'

    shown = texts('.holder').size
    keys(:end, :enter)
    assert_operator texts('.holder').size, :>, shown + 10
    assert_operator script('return document.documentElement.scrollWidth'), :<=, 420
    assert_empty browser_errors
  end
end
